package vision_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate/desktop"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision"
	"github.com/countersign/countersign/internal/gtkapp"
	"github.com/countersign/countersign/internal/testenv"
)

func TestDesktopApplicationByPixels(t *testing.T) {
	testenv.Program(t, "Xvfb")
	testenv.Program(t, "tesseract")
	program, err := gtkapp.Find(t.Context(), t.TempDir())
	require.NoError(t, err)
	log := filepath.Join(t.TempDir(), "log")
	window, err := desktop.Open(t.Context(), desktop.Setup{Command: desktop.Command{Args: []string{program, "target", "form", "--log", log}}})
	require.NoError(t, err)
	defer window.Close()
	ladder := vision.New(vision.Options{Only: true})
	defer ladder.Close()
	driver := ladder.Driver(window, time.Minute)

	_, err = driver.Sequence(t.Context(),
		do(screen.SetText, named("textbox", "Other"), "Order 5521"),
		do(screen.SetChecked, named("checkbox", "Agree"), "true"),
		do(screen.Click, named("button", "Two"), ""))
	require.NoError(t, err)
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		events, _ := os.ReadFile(log)
		assert.Regexp(c, `(?s)Order 5521.*Agree.*Two`, string(events))
	}, time.Minute, 10*time.Millisecond)

	_, err = driver.Sequence(t.Context(), do(screen.Click, named("button", "Pick"), ""))
	assert.Equal(t, screen.Ambiguous, screen.CodeOf(err), err)
}
