# shellcheck shell=sh
# Gives the bus a helper that calls a job by its FIFO. A name among the arguments that has no FIFO
# is of a job that may not run, so the bus must not start a copy. Any other is left to the bus.
usual=/usr/share/dbus-1/system.conf
helper=$(sed -n 's|.*<servicehelper>\(.*\)</servicehelper>.*|\1|p' $usual)
umask 022
cat >/run/dbus-stoker.sh <<END
test -p "/run/dbus-call.\$1" && echo >"/run/dbus-call.\$1" && exit
case ' $* ' in *" \$1 "*) exit 1 ;; esac
exec $helper "\$1"
END
echo "<busconfig><include>$usual</include>
<servicehelper>/bin/sh /run/dbus-stoker.sh</servicehelper></busconfig>" >/run/dbus-stoker.conf
