ARG PYTHON_IMAGE=python:3.13-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY lua lua
COPY workly workly
RUN mkdir /data \
    && python -m venv --without-pip /opt/workly \
    && python -m pip --python /opt/workly/bin/python install --only-binary :all: --constraint constraints.txt .

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/workly /opt/workly
# Only SQLite writes here. On Postgres the server writes nowhere but /tmp.
COPY --from=build --chown=65534:65534 /data /data
ENV PATH=/opt/workly/bin:$PATH
WORKDIR /data
# This is `nobody`, by number, so that Kubernetes can see that it is not root.
USER 65534:65534
EXPOSE 7337
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["workly", "healthcheck"]
ENTRYPOINT ["workly"]
CMD ["serve"]
