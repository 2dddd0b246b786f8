# The image of the controller and the agent. Both run `haproxy -c`, so it is built
# on HAProxy's own image, once for each series:
#
#   docker build --build-arg HAPROXY_VERSION=3.4 --build-arg VERSION=0.1.0 -t platen:0.1.0-haproxy3.4 .
ARG HAPROXY_VERSION=3.4

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/platen-ingress/platen/internal/version.release=$VERSION" \
    -o /out/ ./cmd/...

FROM haproxy:${HAPROXY_VERSION}
USER root
# http.Fetch verifies servers against these.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
WORKDIR /
# HAProxy's image asks for SIGUSR1, which platen ignores.
STOPSIGNAL SIGTERM
ENTRYPOINT ["platen"]
CMD ["controller"]
