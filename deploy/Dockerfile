# Build from the repository's root: docker build -f deploy/Dockerfile -t nextevent .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md hatch_build.py ./
COPY scripts/precompile.py scripts/
COPY stream stream
RUN python -m venv /opt/nextevent \
    && /opt/nextevent/bin/pip install --no-cache-dir --constraint constraints.txt '.[avro,aws,protobuf]'

FROM python:3.11-slim
COPY --from=build /opt/nextevent /opt/nextevent
RUN useradd --uid 10001 --no-create-home nextevent \
    && install -d -o nextevent -m 700 /state \
    && ln -s /opt/nextevent/lib/python3.11/site-packages/nextevent/samples /samples
# The image holds the kernels of ordinary use. Any other is compiled when first needed, and kept on
# the volume, which outlives a container.
ENV PATH=/opt/nextevent/bin:$PATH NUMBA_CACHE_DIR=/state/.kernels PYTHONUNBUFFERED=1
USER 10001
VOLUME /state
EXPOSE 8066
ENTRYPOINT ["nextevent"]
CMD ["worker", "--state", "/state"]
