package main

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/durable"
)

// signedFile matches the files of a run's folder that its receipt covers, and that a report could be mistaken for.
var signedFile = regexp.MustCompile(`^(report(-[1-9]\d{0,2})?\.html|journal\.jsonl|checkpoint\.txt|(result|receipt|bundle|authorization)\.json)$`)

// isEvidence reports whether writing to path would spoil the run's folder.
func isEvidence(path, dir string) bool {
	target, err := os.Stat(path)
	if err != nil {
		return false
	}
	files, _ := os.ReadDir(dir) // the report fails on a folder that cannot be read
	return slices.ContainsFunc(files, func(entry fs.DirEntry) bool {
		file, err := os.Stat(filepath.Join(dir, entry.Name()))
		return err == nil && signedFile.MatchString(entry.Name()) && os.SameFile(file, target)
	})
}

// isAnyEvidence reports whether path is a signed file of whichever run's folder it lies in.
func isAnyEvidence(path string) bool {
	path, err := filepath.EvalSymlinks(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return false
	}
	hasReceipt := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "receipt.json"))
		return err == nil
	}
	dir := filepath.Dir(path)
	if name := filepath.Base(dir); (name == "screenshots" || name == "heals") && hasReceipt(filepath.Dir(dir)) {
		return true
	}
	return hasReceipt(dir) && isEvidence(path, dir)
}

func isLedger(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var header struct{ Kind string }
	return json.NewDecoder(io.LimitReader(file, 4096)).Decode(&header) == nil && strings.HasPrefix(header.Kind, "countersign-ledger/")
}

func overEvidence(path string) error {
	return usagef("%s is part of the run's signed evidence; give --out another name", path)
}

// saveReportOf also spares the folder that the report is of, which may have lost its receipt.
func saveReportOf(dir, path string, decrypted bool, write func(io.Writer) error) error {
	if isEvidence(path, dir) {
		return overEvidence(path)
	}
	return saveReport(path, decrypted, write)
}

// saveReport is saveFile that never replaces a ledger.
func saveReport(path string, decrypted bool, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && isLedger(path) {
		return usagef("%s is a signed ledger; give --out another name", path)
	}
	return saveFile(path, decrypted, write)
}

// saveFile writes a whole file or nothing, and never over a run's evidence.
func saveFile(path string, decrypted bool, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; give --out one that is", path)
	}
	if isAnyEvidence(path) {
		return overEvidence(path)
	}
	mode := fs.FileMode(0o644)
	if decrypted {
		mode = 0o600
	}
	return durable.Write(path, mode, write)
}
