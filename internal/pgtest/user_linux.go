package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// An account is who runs the server. PostgreSQL refuses to be root.
type account struct{ credential *syscall.Credential }

// handOver chooses the account and gives it the paths.
func handOver(paths ...string) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return account{}, err
		}
	}
	return account{&syscall.Credential{Uid: nobody, Gid: nobody}}, nil
}

// adopt also has the kernel send the process a signal if the test binary is killed.
func (a account) adopt(cmd *exec.Cmd, end syscall.Signal) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential, Pdeathsig: end}
}

func quit(p *os.Process) { _ = p.Signal(syscall.SIGQUIT) }
