package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// A serverUser is who runs the server. PostgreSQL refuses to be root.
type serverUser struct{ credential *syscall.Credential }

// handOver chooses the user and gives it the paths.
func handOver(paths ...string) (serverUser, error) {
	if os.Geteuid() != 0 {
		return serverUser{}, nil
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return serverUser{}, err
		}
	}
	return serverUser{&syscall.Credential{Uid: nobody, Gid: nobody}}, nil
}

// adopt also has the kernel send the process a signal if the test binary is killed.
func (u serverUser) adopt(cmd *exec.Cmd, end syscall.Signal) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: u.credential, Pdeathsig: end}
}

func quit(p *os.Process) { _ = p.Signal(syscall.SIGQUIT) }
