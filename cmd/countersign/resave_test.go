package main

import (
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// resave FILE ENCODING saves a file again as Windows would: with CRLF, and in Unicode with a byte-order mark.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	to := map[string]encoding.Encoding{
		"utf-8": unicode.UTF8BOM, "utf-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "windows-1252": charmap.Windows1252,
	}[args[1]]
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), ts.ReadFile(args[0]))
	ts.Check(err)
	text, err = to.NewEncoder().String(strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
}
