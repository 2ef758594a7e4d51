package mcpserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/actuate/desktop"
)

// Preferences say how the tools behave on the desktop. Nothing that governs a
// write is among them, which is why a corrupt file is only a warning.
type Preferences struct {
	Format         int     `json:"format"`
	Marker         bool    `json:"marker"`
	BoundsGuard    bool    `json:"bounds_guard"`
	TimeoutSeconds float64 `json:"timeout_seconds"`
}

const longestWait = time.Hour

// LoadPreferences reads path, or the user's file if path is empty. The
// preferences are usable even with an error: they are then the defaults.
func LoadPreferences(path string) (Preferences, error) {
	defaults := Preferences{Format: 1, BoundsGuard: true, TimeoutSeconds: 10}
	named := path != ""
	if !named {
		dir, err := os.UserConfigDir()
		if err != nil {
			return defaults, nil
		}
		path = filepath.Join(dir, "countersign", "preferences.json")
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !named {
		return defaults, nil
	}
	p := defaults
	if err = cmp.Or(err, p.decode(data)); err != nil {
		return defaults, fmt.Errorf("using the default preferences, because %s cannot be used: %w; correct it or delete it", path, err)
	}
	return p, nil
}

func (p *Preferences) decode(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(p); {
	case err != nil:
		return err
	case !json.Valid(data):
		return errors.New("there is text after the object")
	case p.Format != 1:
		return fmt.Errorf("its format is %d, and this version reads 1", p.Format)
	case p.TimeoutSeconds <= 0 || p.TimeoutSeconds > longestWait.Seconds():
		return errors.New("timeout_seconds must be above 0 and at most 3600")
	}
	return nil
}

func (p Preferences) timeout() time.Duration { return seconds(p.TimeoutSeconds) }

func (p Preferences) options() desktop.Options {
	return desktop.Options{Timeout: p.timeout(), Marker: p.Marker, NoBoundsGuard: !p.BoundsGuard}
}

func seconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), longestWait.Seconds()) * float64(time.Second))
}
