# An image of the archive that `./dev package` builds. docs/service.md says how to run it.
FROM debian:13-slim

# tini reaps what the programs of a job leave behind.
RUN apt-get update -qq \
    && apt-get install -qq -y --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/*

ADD build/tailrace-*-linux-*.tar.gz /opt/

RUN ln -sT /opt/tailrace-*/bin/tailrace /usr/local/bin/tailrace \
    && groupadd --gid 10001 tailrace \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/tailrace --shell /usr/sbin/nologin tailrace \
    && install -d -o tailrace -g tailrace -m 0700 /var/lib/tailrace

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /var/lib/tailrace
# The configuration is tailrace.toml in this folder, or else /etc/tailrace/tailrace.toml.
WORKDIR /var/lib/tailrace

ENV TAILRACE_MAX_LAG=5m
# Docker reserves the exit status 2, which Tailrace gives for a bad configuration.
HEALTHCHECK --interval=30s --timeout=20s --start-period=5m \
    CMD tailrace status --max-lag "$TAILRACE_MAX_LAG" >/dev/null || exit 1

ENTRYPOINT ["tini", "--", "tailrace"]
CMD ["run"]
