//go:build linux

package client

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/countersign/countersign/internal/gtkapp"
)

const (
	hang   = "hang"  // at the commit the client freezes, then saves
	closes = "close" // it saves, then closes before it has said so
	modal  = "modal" // a dialog opens over the form
)

// A Mishap is trouble that lives in the client, on the way to one write. It is a flag's value.
type Mishap struct {
	kind, at string
	// Lasts is how long a hang is.
	Lasts time.Duration
}

// Set reads KIND@WRITE.
func (m *Mishap) Set(text string) error {
	m.kind, m.at, _ = strings.Cut(text, "@")
	if m.at == "" || m.kind != hang && m.kind != closes && m.kind != modal {
		return fmt.Errorf("write it as %s, %s or %s, then @ and a write such as approve:NW-1041", hang, closes, modal)
	}
	return nil
}

func (m *Mishap) String() string { return strings.Trim(m.kind+"@"+m.at, "@") }

// Type names the flag's value in the help.
func (*Mishap) Type() string { return "KIND@WRITE" }

// strikes reports whether the mishap is due now. It is due once.
func (c *client) strikes(kind, write string) bool {
	if c.Mishap.kind != kind || c.Mishap.at != write {
		return false
	}
	c.Mishap.kind = ""
	if err := json.NewEncoder(c.Log).Encode(gtkapp.Event{Kind: "mishap", Control: write, Value: kind}); err != nil {
		log.Fatal(err)
	}
	return true
}
