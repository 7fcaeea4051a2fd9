# shellcheck shell=bash disable=SC2154
# The user's key, and the update bundle that it signs. Sourced.

# Sets `key` and `cert`. They are kept out of the cache, since a card takes updates from no other key.
need_signing_key() {
    local folder=${XDG_CONFIG_HOME:-$HOME/.config}/stoker/card public
    if [[ -z $key ]]; then
        key=$folder/key.pem cert=$folder/cert.pem
        [[ -e $key || -e $cert ]] || make_signing_key "$folder"
    fi
    public=$(openssl x509 -in "$cert" -noout -pubkey 2>/dev/null) || die "$cert is not a certificate in PEM format"
    [[ $(openssl pkey -in "$key" -passin pass: -pubout 2>/dev/null) == "$public" ]] ||
        die "$key is not the key of $cert, in PEM format and with no passphrase"
    openssl x509 -in "$cert" -noout -checkend 0 >/dev/null || die "$cert has expired, so a card would refuse each update"
}

# make_signing_key FOLDER
make_signing_key() {
    mkdir -p "$1"
    (umask 077 && openssl req -x509 -newkey rsa:3072 -nodes -days 36500 -subj '/CN=stoker card updates' \
        -keyout "$key" -out "$cert" 2>"$work/openssl.log") || die "cannot make a key in $1: $(<"$work/openssl.log")"
    say "Made the signing key $key. Keep a copy of its folder: your cards take updates from no other key."
}

# make_bundle FOLDER FILE: the folder holds rootfs.ext4.
make_bundle() {
    say "Signing the update"
    printf '%s\n' '[update]' "compatible=stoker-$board" "version=$version" '[bundle]' format=verity \
        '[image.rootfs]' filename=rootfs.ext4 >"$1/manifest.raucm"
    # With the keyring, RAUC verifies the bundle as a card will.
    rauc bundle --key="$key" --cert="$cert" --keyring="$work/root/etc/rauc/keyring.pem" \
        --mksquashfs-args='-comp zstd -Xcompression-level 3' "$1" "$2" >"$work/rauc.log" 2>&1 ||
        die "cannot make the bundle: $(tail -n 3 "$work/rauc.log")"
}
