package desktop

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"image"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/testenv"
	"github.com/countersign/countersign/internal/xconn"
)

// TestMain doubles as a process that holds a private display until its input ends.
func TestMain(m *testing.M) {
	if os.Getenv("HOLD_A_PRIVATE_DISPLAY") == "" {
		os.Exit(m.Run())
	}
	if err := holdDisplay(); err != nil {
		panic(err)
	}
}

func holdDisplay() error {
	d, err := StartPrivate(context.Background(), image.Point{})
	if err != nil {
		return err
	}
	if _, err := d.Start(Command{Args: []string{"sh", "-c", "trap '' TERM; sleep 600 & exit"}}); err != nil {
		return err
	}
	fmt.Println(d.scratch)
	_, _ = io.Copy(io.Discard, os.Stdin)
	return d.Close()
}

func processesAtHome(home string) (found []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte("HOME="+home+"\x00")) {
			found = append(found, path)
		}
	}
	return found
}

func TestPrivateDisplayLeavesNothing(t *testing.T) {
	testenv.Program(t, "Xvfb")
	for _, ending := range []string{"closed", "killed"} {
		t.Run(ending, func(t *testing.T) {
			holder := exec.Command(os.Args[0])
			holder.Env, holder.Stderr = append(os.Environ(), "HOLD_A_PRIVATE_DISPLAY=1"), os.Stderr
			stdin, err := holder.StdinPipe()
			require.NoError(t, err)
			stdout, err := holder.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, holder.Start())
			home, err := bufio.NewReader(stdout).ReadString('\n')
			require.NoError(t, err)
			home = strings.TrimSpace(home)
			require.GreaterOrEqual(t, len(processesAtHome(home)), 6, "the servers, the services that the bus started, and the stray")

			if ending == "killed" {
				require.NoError(t, holder.Process.Kill())
			}
			stdin.Close()
			assert.Equal(t, ending == "killed", holder.Wait() != nil)
			assert.EventuallyWithT(t, func(c *assert.CollectT) {
				assert.Empty(c, processesAtHome(home))
				assert.NoDirExists(c, home)
			}, time.Minute, 50*time.Millisecond)
		})
	}
}

func TestPrivateDisplayIsPrivate(t *testing.T) {
	t.Setenv("ERP_PASSWORD", "hunter2")
	d := asUsersDisplay(t)
	assert.NotContains(t, strings.Join(d.Env(), " "), "hunter2")
	_, err := xconn.Dial(os.Getenv("DISPLAY"), make([]byte, 16))
	assert.ErrorContains(t, err, "refused")
}

func TestMissingProgramIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := StartPrivate(t.Context(), image.Point{})
	assert.ErrorIs(t, err, ErrNotInstalled)
	assert.ErrorContains(t, err, "apt-get install xvfb")
}
