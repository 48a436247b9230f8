# From the repository's root: docker build -f deploy/Dockerfile -t garnish .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /garnish ./cmd/garnish

FROM alpine:3.22
RUN mkdir /data && chown 10001:10001 /data
COPY --from=build /garnish /usr/local/bin/garnish
USER 10001:10001
WORKDIR /data
VOLUME /data
ENV GARNISH_DATADIR=/data
ENV GARNISH_CONSOLE_LISTEN=0.0.0.0:8888
ENV GARNISH_CONSOLE_TOKENENV=CONSOLE_TOKEN
EXPOSE 8888
ENTRYPOINT ["garnish"]
CMD ["serve"]
