# Makes the hosts one, two and three: network namespaces on a bridge in ours, which is the host "front".
# This must run in namespaces of its own for mounts, network, host name and processes, and all ends with those.

hosts=(one two three)

mount -t tmpfs none /run
printf '%s\n' '127.0.0.1 localhost' '192.0.2.'{'100 front','1 one','2 two','3 three'} >/run/hosts
mount --bind /run/hosts /etc/hosts
hostname front
ip link set lo up
ip link add switch up type bridge
ip address add 192.0.2.100/24 dev switch

for number in 1 2 3; do
    host=${hosts[number - 1]}
    ip netns add "$host"
    ip link add "to-$host" up master switch type veth peer name eth0 netns "$host"
    ip -n "$host" address add "192.0.2.$number/24" dev eth0
    ip -n "$host" link set eth0 up
    ip -n "$host" link set lo up
done

# on HOST COMMAND...
on() {
    ip netns exec "$1" unshare --uts sh -c 'hostname "$0" && exec "$@"' "$@"
}

# Packets to and from the host vanish, and neither side is told.
cut_off() {
    ip link set "to-$1" nomaster
}
