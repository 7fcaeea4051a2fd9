# shellcheck shell=dash disable=SC2034
# One request to a mock server, on standard input: sets $method, $path and $body.

read -r method path _
length=0
while read -r key value && [ -n "$value" ]; do
    case $key in [Cc]ontent-[Ll]ength:) length=${value%?} ;; esac
done
body=$(head -c "$length" | tr -d ' \t\n')

# reply STATUS [TEXT]
reply() {
    printf 'HTTP/1.1 %s X\r\nContent-Length: %s\r\nConnection: close\r\n\r\n%s' "$1" "${#2}" "$2"
}
