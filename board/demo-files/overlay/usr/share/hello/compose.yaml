services:
  web:
    image: hello:latest
    container_name: app
    restart: always
    network_mode: none
    command: [sh, -c, 'trap exit TERM; echo "this version is $$(cat /version)"; [ $$(cat /version) = good ] || exit 1; sleep 999999 & wait']
