"""The Python SDK. Applications reach it as `workly`; see `public` for what that offers."""
