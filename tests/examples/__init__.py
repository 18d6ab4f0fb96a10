"""The programs in examples/, each run as its reader would run it."""
