# `web` notes whether `db` was healthy before it. Its version "bad" exits.
services:
  db:
    image: base:1
    restart: always
    network_mode: none
    volumes: [data:/data]
    command: [sh, -c, 'trap exit TERM; sleep 3; cat /proc/sys/kernel/random/boot_id >/data/db; : >/dev/shm/up; sleep 99999 & wait']
    healthcheck: { test: [CMD, cat, /dev/shm/up], interval: 3s, timeout: 60s, retries: 100 }
  web:
    image: web:latest
    restart: unless-stopped
    depends_on: { db: { condition: service_healthy } }
    environment: { SITE: $SITE }
    volumes: [data:/data, /own]
    command:
      - sh
      - -c
      - |
        trap exit TERM
        [ "$$(cat /data/db)" = "$$(cat /proc/sys/kernel/random/boot_id)" ] || echo too early >>/data/early
        echo "serving version $$(cat /version) at $$SITE"
        [ "$$(cat /version)" != bad ] || exit 1
        sleep 99999 & wait
  side:
    image: base:1
    restart: always
    network_mode: none
    command: [sh, -c, 'trap exit TERM; sleep 99999 & wait']
volumes:
  data:
