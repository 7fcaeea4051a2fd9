services:
  a: &service
    image: cuts:latest
    restart: always
    network_mode: none
    volumes: [data:/data, /own]
    command: [sh, -c, 'trap exit TERM; read -r version </version; [ $$version != bad ] || exit 1; sleep 99999 & wait']
  b:
    <<: *service
    depends_on: [a]
  c: *service
volumes:
  data:
