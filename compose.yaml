# Four validators and a bucket on one machine: `docker compose up --build --wait`. See docs/running.md.
# With COMPOSE_PROFILES=cluster before that, node0 has a cluster of its own. See docs/cluster.md.
name: clawnode

x-confined: &confined
  # Both images are built here. One of the same name in a registry is not ours.
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-settings: &settings
  CLAWNODE_LOG__FORMAT: json
  CLAWNODE_STORAGE__S3__ENDPOINT_URL: http://minio:9000
  CLAWNODE_STORAGE__S3__BUCKET: clawnode
  CLAWNODE_STORAGE__S3__REGION: us-east-1
  AWS_SHARED_CREDENTIALS_FILE: /secret/credentials
  AWS_EC2_METADATA_DISABLED: "true"

x-validator: &validator
  <<: *confined
  image: clawnode
  init: true
  restart: unless-stopped
  depends_on:
    minio: { condition: service_started }
    found: { condition: service_completed_successfully }

x-dask: &dask
  <<: *confined
  profiles: [cluster]
  image: clawnode
  init: true
  restart: unless-stopped
  healthcheck: { disable: true }
  # Only node0 shares this network and this certificate.
  networks: [cluster]
  volumes: ["cluster:/cluster:ro"]
  depends_on:
    found: { condition: service_completed_successfully }
  entrypoint: [dask]

services:
  found:
    <<: *confined
    image: clawnode
    build: .
    # It hands the new volumes to the image's user, and then becomes that user.
    user: "0"
    cap_add: [CHOWN, SETUID, SETGID]
    network_mode: none
    healthcheck: { disable: true }
    entrypoint: [python3, /found.py]
    command: [/data, /secret, /cluster, /homes/node0, /homes/node1, /homes/node2, /homes/node3]
    volumes:
      - ./deploy/found.py:/found.py:ro
      - minio:/data
      - secret:/secret
      - cluster:/cluster
      - node0:/homes/node0
      - node1:/homes/node1
      - node2:/homes/node2
      - node3:/homes/node3

  minio:
    <<: *confined
    image: clawnode-minio
    build: { context: deploy, dockerfile: minio.Dockerfile }
    command: [server, /bucket, --certs-dir, /tmp/certs, --quiet]
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: clawnode
      MINIO_ROOT_PASSWORD_FILE: /secret/password
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["minio:/bucket", "secret:/secret:ro"]
    depends_on:
      found: { condition: service_completed_successfully }

  node0:
    <<: *validator
    environment:
      <<: *settings
      CLAWNODE_STORAGE__S3__PREFIX: node0/
      CLAWNODE_SANDBOX__CLUSTER: ${COMPOSE_PROFILES:+tls://scheduler:8786}
      CLAWNODE_SANDBOX__TLS_CA_FILE: /cluster/cluster.crt
      CLAWNODE_SANDBOX__TLS_CERT: /cluster/cluster.crt
      CLAWNODE_SANDBOX__TLS_KEY: /cluster/cluster.key
    volumes: ["node0:/data", "secret:/secret:ro", "cluster:/cluster:ro"]
    networks: [default, cluster]
    ports: ["127.0.0.1:7350:7340"]

  node1:
    <<: *validator
    environment: { <<: *settings, CLAWNODE_STORAGE__S3__PREFIX: node1/ }
    volumes: ["node1:/data", "secret:/secret:ro"]
    ports: ["127.0.0.1:7351:7340"]

  node2:
    <<: *validator
    environment: { <<: *settings, CLAWNODE_STORAGE__S3__PREFIX: node2/ }
    volumes: ["node2:/data", "secret:/secret:ro"]
    ports: ["127.0.0.1:7352:7340"]

  node3:
    <<: *validator
    environment: { <<: *settings, CLAWNODE_STORAGE__S3__PREFIX: node3/ }
    volumes: ["node3:/data", "secret:/secret:ro"]
    ports: ["127.0.0.1:7353:7340"]

  scheduler:
    <<: *dask
    command:
      - scheduler
      - --host=tls://scheduler:8786
      - --tls-ca-file=/cluster/cluster.crt
      - --tls-cert=/cluster/cluster.crt
      - --tls-key=/cluster/cluster.key
      - --dashboard-address=127.0.0.1:0

  worker:
    <<: *dask
    deploy: { replicas: 2 }
    command:
      - worker
      - tls://scheduler:8786
      - --nthreads=1
      - --tls-ca-file=/cluster/cluster.crt
      - --tls-cert=/cluster/cluster.crt
      - --tls-key=/cluster/cluster.key
      - --dashboard-address=127.0.0.1:0

networks:
  cluster: { internal: true }

volumes:
  cluster:
  minio:
  secret:
  node0:
  node1:
  node2:
  node3:
