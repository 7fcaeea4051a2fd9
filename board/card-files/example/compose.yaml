services:
  web:
    image: stoker-hello:1
    pull_policy: never
    restart: unless-stopped
    init: true
    user: "65534:65534"
    read_only: true
    tmpfs: [/tmp]
    environment:
      GREETING: ${GREETING}
    ports: ["80:8080"]
