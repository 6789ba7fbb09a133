# Three nodes on one machine, with no authentication. Clients on the host use
# localhost:9092, and those in other containers of this network klamm-1:9092.
name: klamm

x-node: &node
  build: ../..
  restart: unless-stopped
  stop_grace_period: 2m
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536
  healthcheck:
    test: [CMD, /usr/bin/klamm, cluster, status]
    interval: 10s
    timeout: 10s
    start_period: 30s

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@klamm-1:9093,2@klamm-2:9093,3@klamm-3:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093,HOST://:9094
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
  KAFKA_DEFAULT_REPLICATION_FACTOR: "3"
  KAFKA_MIN_INSYNC_REPLICAS: "2"
  # The replicas share one power supply, so they cannot cover for each other's unsynced writes.
  KAFKA_KLAMM_DURABILITY: fsync

services:
  klamm-1:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: "1"
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://klamm-1:9092,CONTROLLER://klamm-1:9093,HOST://127.0.0.1:9092
    ports: ["127.0.0.1:9092:9094", "127.0.0.1:9080:9080"]
    volumes: ["data-1:/var/lib/klamm"]

  klamm-2:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: "2"
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://klamm-2:9092,CONTROLLER://klamm-2:9093,HOST://127.0.0.1:9192
    ports: ["127.0.0.1:9192:9094", "127.0.0.1:9180:9080"]
    volumes: ["data-2:/var/lib/klamm"]

  klamm-3:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: "3"
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://klamm-3:9092,CONTROLLER://klamm-3:9093,HOST://127.0.0.1:9292
    ports: ["127.0.0.1:9292:9094", "127.0.0.1:9280:9080"]
    volumes: ["data-3:/var/lib/klamm"]

volumes:
  data-1:
  data-2:
  data-3:
