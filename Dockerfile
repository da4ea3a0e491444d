FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN python -m venv /opt/inkstar \
    && /opt/inkstar/bin/pip install --no-cache-dir --constraint constraints.txt ".[dask]"

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home inkstar && install -d -o inkstar /data
COPY --from=build /opt/inkstar /opt/inkstar
ENV PATH=/opt/inkstar/bin:$PATH
USER 10001
# Without INKSTAR_DATABASE_URL, the SQLite file lands here.
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/health/ready')"]
CMD ["inkstar", "serve", "--host", "0.0.0.0", "--port", "8000"]
