ARG BASE_IMAGE=docker.io/library/python:3.13-slim

FROM ${BASE_IMAGE} AS dependencies
COPY requirements/runtime.txt /opt/testrun/requirements.txt
# The official image ships its standard library uncompiled, and with a read-only root it would be
# compiled again at every start. pip compiles what it installs.
RUN python3 -m venv /opt/testrun \
 && /opt/testrun/bin/pip install --no-cache-dir --no-deps --requirement /opt/testrun/requirements.txt \
 && python3 -m compileall -q -x '/(tests?|site-packages)/' "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')" \
 && echo 'testrun:x:65532:65532::/tmp:/usr/sbin/nologin' >>/etc/passwd \
 && echo 'testrun:x:65532:' >>/etc/group \
 && install -d -o 65532 -g 65532 /data

FROM dependencies AS build
LABEL dev.testrun.stage=build
COPY requirements/build.txt /src/
RUN /opt/testrun/bin/pip install --no-cache-dir --no-deps --requirement /src/build.txt
COPY . /src
RUN cd /src \
 && /opt/testrun/bin/hatchling build --target wheel \
 && /opt/testrun/bin/pip install --no-cache-dir --no-deps --no-index --root /out dist/*.whl

FROM dependencies
# glibc would give each thread a heap of its own, and each keeps what it once held.
ENV PATH=/opt/testrun/bin:$PATH PYTHONUNBUFFERED=1 MALLOC_ARENA_MAX=2
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["testrun"]
# Last, so that a change to the source rebuilds one small layer.
COPY --from=build /out/opt/testrun /opt/testrun
