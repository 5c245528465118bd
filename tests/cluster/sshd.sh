# Starts sshd on every host, and puts on the PATH an ssh that has the keys.

mkdir /run/sshd /run/ssh
for key in host user; do
    ssh-keygen -q -t ed25519 -N '' -f /run/ssh/$key
done
echo "* $(cat /run/ssh/host.pub)" >/run/ssh/known
printf '%s\n' 'IdentityFile /run/ssh/user' 'IdentityAgent none' 'UserKnownHostsFile /run/ssh/known' >/run/ssh/config
printf '#!/bin/sh\nexec %s -F /run/ssh/config "$@"\n' "$(command -v ssh)" >/run/ssh/ssh
chmod +x /run/ssh/ssh
PATH=/run/ssh:$PATH

for host in "${hosts[@]}"; do
    on "$host" "$(command -v sshd)" -f /dev/null -h /run/ssh/host -E /run/ssh/log -o PidFile=none -o StrictModes=no \
        -o AuthorizedKeysFile=/run/ssh/user.pub
    await ssh -q -n "$host" true
done
