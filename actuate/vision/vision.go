// Package vision finds controls and reads text in screenshots, for screens
// that have no accessibility tree or whose tree has changed.
//
// A target resolves on the first rung of a ladder that finds it: accessibility,
// template, OCR, landmark. A rung that finds several refuses, and no lower rung
// is asked to choose between them.
package vision

import (
	"sync"
	"time"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision/internal/ocr"
)

// The rungs below [screen.Accessibility], from the top.
const (
	Template = "template"
	OCR      = "ocr"
	Landmark = "landmark"
)

// Options configure a [Ladder].
type Options struct {
	// Only leaves out the accessibility rung: screenshots come in, and
	// coordinates and keys go out.
	Only bool
	// Languages are Tesseract's, such as eng+deu. The default is eng.
	Languages string
}

// A Ladder drives screens. It is safe for concurrent use.
type Ladder struct {
	only   bool
	reader *ocr.Engine

	mu sync.Mutex
	// healed lists the images that have healed, and sightings the heals not yet reported.
	healed    []string
	sightings []sighting
}

// New returns a ladder. It starts Tesseract when it first has to read.
func New(o Options) *Ladder {
	return &Ladder{only: o.Only, reader: ocr.New(o.Languages)}
}

// Start lets Tesseract load ahead of its first use. Its error says what to install.
func (l *Ladder) Start() error { return l.reader.Start() }

// Close stops Tesseract.
func (l *Ladder) Close() error {
	l.reader.Close()
	return nil
}

// Driver returns a driver for one script on s, which finds targets by the ladder.
func (l *Ladder) Driver(s screen.Screen, timeout time.Duration) screen.Driver {
	if l.only {
		s = Pixels(s)
	}
	watched := &session{Screen: s, ladder: l}
	return screen.Driver{Screen: watched, Finder: watched, Timeout: timeout}
}
