package watch

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/oracle"
)

// A stored snapshot is a series of chunks. Each starts with one of these bytes,
// which is also its format's version, and holds length-prefixed strings: a
// table's header as JSON, then its rows.
const (
	plainChunk    = 1
	deflatedChunk = 2

	chunkBytes = 4 << 20
	// Below this a compressor costs more to set up than it saves.
	deflateFrom = 64 << 10
)

type header struct {
	Name    string         `json:"name"`
	Surface oracle.Surface `json:"surface"`
	Columns []string       `json:"columns"`
	Rows    int            `json:"rows"`
}

// Encode returns what the watch holds, for the store.
func (w *Watch) Encode() (chunks [][]byte, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var chunk []byte
	flush := func() {
		packed, failure := pack(chunk)
		chunks, chunk, err = append(chunks, packed), chunk[:0], errors.Join(err, failure)
	}
	put := func(s string) {
		if chunk = append(binary.AppendUvarint(chunk, uint64(len(s))), s...); len(chunk) >= chunkBytes {
			flush()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.tables)) {
		t := w.tables[name]
		head, err := json.Marshal(header{name, t.surface, t.columns, t.live})
		if err != nil {
			return nil, err
		}
		put(string(head))
		for _, s := range t.slots {
			if s.row != "" {
				put(s.row)
			}
		}
	}
	flush()
	return chunks, err
}

func pack(chunk []byte) ([]byte, error) {
	if len(chunk) < deflateFrom {
		return append([]byte{plainChunk}, chunk...), nil
	}
	out := bytes.NewBuffer([]byte{deflatedChunk})
	z, err := flate.NewWriter(out, flate.BestSpeed)
	if err != nil {
		return nil, err
	}
	_, err = z.Write(chunk)
	err = errors.Join(err, z.Close())
	return out.Bytes(), err
}

func unpack(chunk []byte) (string, error) {
	switch chunk[0] {
	case plainChunk:
		return string(chunk[1:]), nil
	case deflatedChunk:
		var out strings.Builder
		_, err := io.Copy(&out, flate.NewReader(bytes.NewReader(chunk[1:])))
		return out.String(), err
	}
	return "", fmt.Errorf("its format %d is unknown; upgrade Countersign", chunk[0])
}

// Decode fills a new watch from chunks whose digest the caller has checked.
func (w *Watch) Decode(chunks [][]byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var t *table
	var head header
	for _, chunk := range chunks {
		data, err := unpack(chunk)
		for err == nil && data != "" {
			size, rest := cutNumber(data)
			text := rest[:size]
			if data = rest[size:]; t != nil && t.live < head.Rows {
				t.add(t.key(t.decode(text)), text)
				continue
			}
			head = header{}
			if err = json.Unmarshal([]byte(text), &head); err == nil {
				t = w.newTable(head.Name, head.Surface)
				w.tables[head.Name] = t
				for i, column := range head.Columns {
					t.number(column, i)
				}
			}
		}
		if err != nil {
			return fmt.Errorf("the run's opening snapshot: %w", err)
		}
	}
	return nil
}
