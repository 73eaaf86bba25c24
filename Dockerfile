FROM python:3.14-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python -m venv /opt/fairtail
WORKDIR /source

# First and alone, or pip would take PyPI's CUDA build, which is several GB.
COPY constraints.txt .
RUN /opt/fairtail/bin/pip install --constraint constraints.txt --no-deps \
    --index-url https://download.pytorch.org/whl/cpu torch

COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY service service
COPY migrations migrations
RUN /opt/fairtail/bin/pip install --constraint constraints.txt ".[s3]"


FROM python:3.14-slim
RUN useradd --uid 10001 --create-home fairtail \
    && install --directory --owner fairtail /data /models
COPY --from=build /opt/fairtail /opt/fairtail
ENV PATH=/opt/fairtail/bin:$PATH \
    FAIRTAIL_HOME=/data \
    NUMBA_CACHE_DIR=/data/numba
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000

# The first start compiles the kernels.
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=4); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fairtail"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
