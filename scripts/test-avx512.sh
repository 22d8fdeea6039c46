#!/usr/bin/env bash
# Runs a package's tests on an emulated processor with AVX-512, for a machine
# that has none. It boots Linux in Bochs.
#
#   scripts/test-avx512.sh VMLINUZ PACKAGE [TEST FLAGS...]
#
# It needs Debian's bochs, bochs-term, bochsbios, vgabios, isolinux,
# syslinux-common, busybox-static, xorriso and cpio. VMLINUZ is a kernel, such as
# the one in linux-image-cloud-amd64.
set -euo pipefail
if [ $# -lt 2 ]; then
	sed -n '2,9s/^# \?//p' "$0" >&2
	exit 2
fi
kernel=$1 package=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/root/tmp" "$work/disc"

CGO_ENABLED=0 go test -c -ldflags '-s -w' -o "$work/root/test" "$package"
cp /bin/busybox "$work/root"
# The pause lets the console drain.
printf '#!/busybox sh\n/test -test.v %s\n/busybox sleep 1\n' "${*@Q}" >"$work/root/init"
chmod +x "$work/root/init"
cp "$kernel" "$work/disc/linux"
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/disc"
cd "$work"
(cd root && find . | cpio --quiet -o -H newc) >disc/initrd

# Bochs misreports the size of the compact XSAVE formats, and Linux would then
# turn all of AVX off.
cat >disc/isolinux.cfg <<END
default test
label test
kernel linux
append initrd=initrd console=ttyS0,115200 quiet reboot=t panic=-1 mitigations=off cryptomgr.notests clearcpuid=xsaves,xsavec,pku
END
xorriso -as mkisofs -quiet -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table -o disc.iso disc 2>/dev/null

cat >bochsrc <<END
megs: 1024
cpu: model=corei7_skylake_x, ips=400000000, reset_on_triple_fault=0
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.txt
display_library: term
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
log: bochs.log
END
# The end of init reboots the machine, which ends Bochs with an error.
echo continue | TERM=vt100 bochs -q -f bochsrc >/dev/null 2>&1 || true
tr -d '\r' <console.txt | sed '/Kernel panic/,$d' | tee results.txt
grep -q 'AVX-512' results.txt && grep -qx PASS results.txt
