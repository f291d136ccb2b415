# One image serves the operator and the pods that it makes.
ARG BASE=python:3.11-slim

# Lists the dependencies, so that the slow layer below is rebuilt only when they change.
FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python -c "import tomllib; \
project = tomllib.load(open('/pyproject.toml', 'rb'))['project']; \
extras = [v for k, v in project['optional-dependencies'].items() if k not in ('all', 'dev')]; \
print(*sorted(sum(extras, project['dependencies'])), sep='\n')" >/requirements.txt

FROM ${BASE} AS wheel
RUN pip install --no-cache-dir --root-user-action=ignore hatchling
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY operator operator
RUN python -m hatchling build --target wheel

FROM ${BASE}
# Only a trigger's git artifact needs git. "auto" goes on without it where apt has no mirror; "yes" fails; "no" skips it.
ARG GIT=auto
RUN if [ "$GIT" != no ]; then \
      apt-get -o Acquire::Retries=0 -o Acquire::http::Timeout=15 update \
      && apt-get install -y --no-install-recommends git openssh-client \
      || { echo "git could not be installed: git artifacts will not work in this image" >&2; [ "$GIT" = auto ]; }; \
    fi \
    && rm -rf /var/lib/apt/lists/* \
    && echo 'tocsin:x:65532:65532::/tmp:/usr/sbin/nologin' >>/etc/passwd \
    && echo 'tocsin:x:65532:' >>/etc/group

COPY constraints.txt /usr/share/tocsin/
COPY --from=requirements /requirements.txt /usr/share/tocsin/
# The root is read-only at run time, and the official image ships the standard library without bytecode.
RUN pip install --no-cache-dir --root-user-action=ignore \
      -c /usr/share/tocsin/constraints.txt -r /usr/share/tocsin/requirements.txt \
    && python -m compileall -q -x '/(tests?|lib2to3|site-packages)/' \
      "$(python -c 'import os; print(os.path.dirname(os.__file__))')"

COPY --from=wheel /src/dist /tmp/dist
RUN pip install --no-cache-dir --root-user-action=ignore --no-index --no-deps /tmp/dist/*.whl && rm -r /tmp/dist

LABEL org.opencontainers.image.title="Tocsin" \
      org.opencontainers.image.description="Turns events into actions on Kubernetes" \
      org.opencontainers.image.licenses="Apache-2.0"
ENV PYTHONUNBUFFERED=1 HOME=/tmp
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT ["tocsin"]
CMD ["--help"]
