FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS="$TARGETOS" GOARCH="$TARGETARCH" go build -trimpath -o /out/klamm \
      -ldflags "-s -w -X github.com/klamm-io/klamm/internal/version.override=$VERSION" ./cmd/klamm \
    && mkdir /out/empty \
    && chmod a+r LICENSE packaging/docker/server.properties

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/klamm /usr/bin/klamm
COPY --from=build --chown=65532:65532 /out/empty /var/lib/klamm
COPY --from=build --chown=65532:65532 /out/empty /tmp
# From the builder, since a checkout's own modes may hide these from the user below.
COPY --from=build /src/LICENSE /usr/share/doc/klamm/
COPY --from=build /src/packaging/docker/server.properties /etc/klamm/
USER 65532:65532
WORKDIR /var/lib/klamm
VOLUME /var/lib/klamm
EXPOSE 9092 9080
ENTRYPOINT ["/usr/bin/klamm"]
CMD ["serve", "/etc/klamm/server.properties"]
