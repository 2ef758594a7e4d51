package ocr

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// A worker is one Tesseract process that takes file names on its input and
// writes a table row for each word.
type worker struct {
	cmd        *exec.Cmd
	names      io.Writer
	rows       *bufio.Scanner
	complaints *opening
	pages      int // how many it has been given
}

func startWorker(languages string) (*worker, error) {
	program, err := exec.LookPath("tesseract")
	if err != nil {
		return nil, ErrMissing
	}
	cmd := exec.Command(program, "stdin", "stdout", "-l", cmp.Or(languages, "eng"), "--psm", "7", "--dpi", "300",
		"-c", "stream_filelist=1", "-c", "tessedit_create_tsv=1", "-c", "tessedit_do_invert=0",
		// A dictionary would mend a wrong name or number into a likely one.
		"-c", "load_system_dawg=0", "-c", "load_freq_dawg=0")
	cmd.Env = append(os.Environ(), "OMP_THREAD_LIMIT=1")
	w := &worker{cmd: cmd, complaints: &opening{}}
	cmd.Stderr = w.complaints
	if w.names, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	w.rows = bufio.NewScanner(out)
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting tesseract: %w", err)
	}
	return w, nil
}

// read returns the text of each page; a nil page is blank. After an error the
// worker is stopped.
func (w *worker) read(ctx context.Context, pages [][]byte) (texts []string, err error) {
	if len(pages) == 0 {
		return nil, nil
	}
	defer context.AfterFunc(ctx, func() { _ = w.cmd.Process.Kill() })()
	texts, err = w.exchange(pages)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		w.stop()
		if ctx.Err() == nil {
			err = fmt.Errorf("tesseract: %w: %s", err, strings.Join(strings.Fields(string(w.complaints.text)), " "))
		}
	}
	return texts, err
}

func (w *worker) exchange(pages [][]byte) ([]string, error) {
	dir, err := os.MkdirTemp("", "countersign-ocr-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// Nothing marks the end of a page's rows, so a blank page follows the last.
	var names strings.Builder
	for i := range len(pages) + 1 {
		content := []byte("P5 4 4 255\n" + strings.Repeat("\xff", 16))
		if i < len(pages) && pages[i] != nil {
			content = pages[i]
		}
		name := filepath.Join(dir, strconv.Itoa(i)+".pgm")
		if err := os.WriteFile(name, content, 0o600); err != nil {
			return nil, err
		}
		names.WriteString(name + "\n")
	}
	first := w.pages + 1
	w.pages += len(pages) + 1
	// Written aside, lest both pipes fill. A failure shows as missing rows.
	go func() { _, _ = io.WriteString(w.names, names.String()) }()

	texts := make([]string, len(pages))
	for w.rows.Scan() {
		const pageColumn, textColumn = 1, 11
		cells := strings.Split(w.rows.Text(), "\t")
		if len(cells) <= textColumn {
			continue
		}
		switch n, _ := strconv.Atoi(cells[pageColumn]); {
		case n == w.pages:
			return texts, nil
		case n >= first && n < w.pages:
			texts[n-first] = strings.TrimSpace(texts[n-first] + " " + strings.TrimSpace(cells[textColumn]))
		}
	}
	return nil, cmp.Or(w.rows.Err(), io.ErrUnexpectedEOF)
}

func (w *worker) stop() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}

// An opening keeps the start of what is written to it.
type opening struct{ text []byte }

func (o *opening) Write(p []byte) (int, error) {
	o.text = append(o.text, p[:min(len(p), 400-len(o.text))]...)
	return len(p), nil
}
