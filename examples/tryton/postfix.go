//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

const postfixMain = `compatibility_level = 3.6
myhostname = harbourworks.example
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.1/32
smtpd_peername_lookup = no
maillog_file = /dev/stdout
import_environment = MAIL_CONFIG LD_LIBRARY_PATH TZ LANG=C
mail_owner = {user}
setgid_group = mail
queue_directory = {dir}/queue
data_directory = {dir}/data
daemon_directory = {root}/usr/lib/postfix/sbin
shlib_directory = {root}/usr/lib/postfix
meta_directory = {dir}
mydestination =
alias_maps =
# Every recipient is local and shares one Maildir, so nothing can leave the machine.
virtual_mailbox_domains = static:all
virtual_mailbox_base = {parent}
virtual_mailbox_maps = static:{maildir}/
virtual_minimum_uid = 1
virtual_uid_maps = static:{uid}
virtual_gid_maps = static:{gid}
`

const postfixMaster = `{address} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
anvil unix - - n - 1 anvil
virtual unix - n n - - virtual
postlog unix-dgram n - n - 1 postlogd
`

// startPostfix starts a mail server that keeps its files in dir and delivers
// everything to maildir.
func startPostfix(ctx context.Context, dir, maildir string) (*daemon, error) {
	root, err := findPostfix(ctx)
	if err != nil {
		return nil, err
	}
	// Only the master runs as root. Mail belongs to the caller, who must read it.
	owner, err := user.Current()
	if os.Geteuid() == 0 {
		owner, err = user.Lookup("daemon")
	}
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	folders := []string{dir + "/data", maildir, maildir + "/new", maildir + "/cur", maildir + "/tmp"}
	for name := range strings.FieldsSeq("active bounce corrupt defer deferred flush hold incoming pid private public trace") {
		folders = append(folders, filepath.Join(dir, "queue", name))
	}
	for _, folder := range folders {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, err
		}
	}
	if _, err := output(exec.CommandContext(ctx, "chown", append([]string{owner.Uid + ":" + owner.Gid}, folders...)...)); err != nil {
		return nil, err
	}
	fill := strings.NewReplacer("{address}", address, "{root}", root, "{dir}", dir, "{user}", owner.Username, "{uid}", owner.Uid, "{gid}", owner.Gid,
		"{parent}", filepath.Dir(maildir), "{maildir}", filepath.Base(maildir))
	if err := errors.Join(
		os.WriteFile(dir+"/main.cf", []byte(fill.Replace(postfixMain)), 0o644),
		os.WriteFile(dir+"/master.cf", []byte(fill.Replace(postfixMaster)), 0o644),
		os.WriteFile(dir+"/dynamicmaps.cf", nil, 0o644),
	); err != nil {
		return nil, err
	}
	command := []string{"env", "LD_LIBRARY_PATH=" + root + "/usr/lib/postfix", root + "/usr/lib/postfix/sbin/master", "-s", "-c", dir}
	if os.Geteuid() != 0 {
		command = append([]string{"sudo", "-n"}, command...)
	}
	d, err := startDaemon(ctx, exec.Command(command[0], command[1:]...), address, dir+"/log")
	if err != nil {
		return nil, fmt.Errorf("%w\nPostfix's master needs root, or sudo without a password", err)
	}
	return d, nil
}

// findPostfix returns the root under which Postfix lies. If it is not installed,
// Debian's package is only unpacked: installing it would replace the machine's
// mail server.
func findPostfix(ctx context.Context) (string, error) {
	if _, err := os.Stat("/usr/lib/postfix/sbin/master"); err == nil {
		return "", nil
	}
	return cached("postfix", func(root string) error {
		fetch := exec.CommandContext(ctx, "sh", "-ec", `apt-get download postfix; dpkg -x postfix_*.deb "$0"`, root)
		fetch.Dir = filepath.Dir(root)
		if _, err := output(fetch); err != nil {
			return fmt.Errorf("fetch Postfix: %w; run apt-get update and try again", err)
		}
		return nil
	})
}
