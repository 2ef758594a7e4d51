package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/countersign/countersign/internal/attest"
)

func hashField(hash string) string { return `,"hash":"` + hash + `"}` }

// Encode sets the entry's Hash and returns its line, without a line end.
func Encode(e *Entry) ([]byte, error) {
	e.Hash = ""
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	e.Hash = attest.Sum(body)
	return append(body[:len(body)-1], hashField(e.Hash)...), nil
}

// Decode reads a line and checks it against its own hash.
func Decode(line []byte) (*Entry, error) {
	e := &Entry{}
	if json.Unmarshal(line, e) != nil {
		return nil, errors.New("it is cut off, or is not a journal record")
	}
	body, ok := bytes.CutSuffix(line, []byte(hashField(e.Hash)))
	if !ok || attest.Sum(append(bytes.Clone(body), '}')) != e.Hash {
		return nil, errors.New("it was edited: it does not match its hash")
	}
	return e, nil
}

// Replay folds a journal file into its state, checking the chain on the way.
// If visit is not nil, it sees each entry after the state has taken it.
func Replay(r io.Reader, visit func(*Entry, *State) error) (*State, error) {
	state := &State{}
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := lines.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && len(line) > 0:
			return nil, fmt.Errorf("record %d: it is cut off", state.Seq+1)
		case errors.Is(err, io.EOF) && state.Seq == 0:
			return nil, errors.New("it holds no record")
		case errors.Is(err, io.EOF):
			return state, nil
		case err != nil:
			return nil, err
		}
		e, err := state.Take(line[:len(line)-1])
		if err == nil && visit != nil {
			err = visit(e, state)
		}
		if err != nil {
			return nil, err
		}
	}
}

// Take decodes the journal's next line and applies it.
func (s *State) Take(line []byte) (*Entry, error) {
	e, err := Decode(line)
	if err != nil {
		return nil, fmt.Errorf("record %d: %w", s.Seq+1, err)
	}
	return e, s.Apply(e)
}
