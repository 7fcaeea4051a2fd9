# Asks the containerd that balenaEngine uses, which it chooses in this order.
. parts/options.sh

if ! option containerd; then
    value=/run/containerd/containerd.sock
    if [ ! -e $value ]; then
        option exec-root || value=/var/run/$engine
        value=$value/containerd/$engine-containerd.sock
    fi
fi
exec "$engine-containerd-ctr" --address "$value" --connect-timeout 30s namespaces list -q
