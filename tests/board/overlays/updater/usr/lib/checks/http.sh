# shellcheck shell=dash disable=SC2034
# One request to a mock server, on standard input: sets $method, $path and $body.

read -r method path _
length=0
while read -r key value && [ -n "$value" ]; do
    case $key in
    Content-Length:) length=${value%?} ;;
    Transfer-Encoding:) length=chunked ;;
    esac
done
# A body as short as these comes in one chunk.
[ "$length" != chunked ] || { read -r size && length=$((0x${size%?} + 7)); }
body=$(head -c "$length" | tr -d ' \t\n')

# reply STATUS [TEXT]
reply() {
    printf 'HTTP/1.1 %s X\r\nContent-Length: %s\r\nConnection: close\r\n\r\n%s' "$1" "${#2}" "$2"
}
