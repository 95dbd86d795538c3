# Any image will do that has Python 3.11 to 3.13, with its venv module, on glibc.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --quiet --no-cache-dir uv \
    && python3 -m venv --without-pip /opt/clawnode
WORKDIR /source
ENV UV_PYTHON=/opt/clawnode/bin/python UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
# The dependencies come first, so that a change to the source does not fetch them again.
COPY pyproject.toml constraints.txt overrides.txt ./
RUN /opt/uv/bin/uv pip install --constraint constraints.txt --override overrides.txt \
    --requirement pyproject.toml --extra cluster
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps --build-constraint constraints.txt .

FROM ${BASE}
RUN useradd --uid 7340 --user-group --home-dir /data --shell /usr/sbin/nologin clawnode \
    && install --directory --owner clawnode --group clawnode --mode 700 /data
# The official image has no bytecode for the standard library, and the sandbox can store none.
RUN python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
COPY --from=build /opt/clawnode /opt/clawnode
# It listens on every address of the container. What is published decides who can reach it.
ENV PATH=/opt/clawnode/bin:$PATH \
    CLAWNODE_HOME=/data \
    CLAWNODE_HTTP__HOST=0.0.0.0 \
    CLAWNODE_P2P__HOST=0.0.0.0
USER 7340:7340
VOLUME /data
EXPOSE 7340 7341
# The port is read from daemon.json, as a setting may have moved it. A proxy is never asked.
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["python3", "-I", "-c", "\
import json, os, urllib.request as web; \
url = json.load(open(os.environ['CLAWNODE_HOME'] + '/daemon.json'))['http']; \
web.build_opener(web.ProxyHandler({})).open(url + '/health')"]
ENTRYPOINT ["clawnode"]
CMD ["run"]
