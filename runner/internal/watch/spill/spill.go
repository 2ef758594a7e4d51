// Package spill keeps bytes that may be too many for memory, for as long as a process needs them.
package spill

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
)

const (
	// A log that stays under inMemory bytes never touches the disk.
	inMemory = 16 << 20
	// A longer one is written out in pieces of this size.
	writeBytes = 1 << 20
	// Reading on from the last read fetches more ahead than reading elsewhere does.
	readAhead, readElsewhere = 64 << 10, 1 << 10

	lengthBytes = 4
)

// A Log is a series of entries that are added once and read in any order. What
// does not fit in memory goes to a temporary file that has no name, encrypted
// with a key that only this process ever knows.
//
// After its first failure a Log reads as empty, and Err says why. The zero Log
// is ready for use. It is not safe for concurrent use.
type Log struct {
	// The file holds the first written bytes, and tail the rest.
	file    *os.File
	cipher  cipher.Block
	written int64
	tail    []byte
	// named is set where the system does not let an open file lose its name.
	named bool

	// window holds the bytes that were last read from the file, from windowAt on.
	window   []byte
	windowAt int64
	err      error
}

// Err returns the log's first failure.
func (l *Log) Err() error { return l.err }

func (l *Log) fail(err error) {
	if l.err == nil && err != nil {
		l.err = fmt.Errorf("the temporary copy of the watched data: %w; check that %s has room and is writable, or set TMPDIR", err, os.TempDir())
	}
}

// Add appends an entry, and returns where it is.
func (l *Log) Add(entry []byte) (at int64) {
	if int64(len(entry)) >= 1<<(8*lengthBytes) {
		l.fail(errors.New("a record is larger than 4 GB"))
	}
	if l.err != nil {
		return 0
	}
	at = l.written + int64(len(l.tail))
	l.tail = append(binary.LittleEndian.AppendUint32(l.tail, uint32(len(entry))), entry...)
	if len(l.tail) >= inMemory || (l.file != nil && len(l.tail) >= writeBytes) {
		l.fail(l.writeOut())
	}
	return at
}

func (l *Log) writeOut() error {
	if l.file == nil {
		if err := l.create(); err != nil {
			return err
		}
	}
	l.crypt(l.tail, l.written)
	if _, err := l.file.WriteAt(l.tail, l.written); err != nil {
		return err
	}
	l.written += int64(len(l.tail))
	l.tail = l.tail[:0]
	if cap(l.tail) >= inMemory {
		l.tail = nil
	}
	return nil
}

func (l *Log) create() (err error) {
	key := make([]byte, 32)
	rand.Read(key)
	if l.cipher, err = aes.NewCipher(key); err != nil {
		return err
	}
	if l.file, err = os.CreateTemp("", "countersign-watch-"); err == nil {
		l.named = os.Remove(l.file.Name()) != nil
	}
	return err
}

// crypt encrypts or decrypts the bytes of a place in the file. No place is
// written twice, so no part of the key stream is used twice.
func (l *Log) crypt(data []byte, at int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(at/aes.BlockSize))
	stream := cipher.NewCTR(l.cipher, counter[:])
	stream.XORKeyStream(skipped[:at%aes.BlockSize], skipped[:at%aes.BlockSize])
	stream.XORKeyStream(data, data)
}

// Get returns the entry at a place. It is valid until the next call of a method.
func (l *Log) Get(at int64) []byte {
	length := l.read(at, lengthBytes)
	if length == nil {
		return nil
	}
	return l.read(at+lengthBytes, int64(binary.LittleEndian.Uint32(length)))
}

func (l *Log) read(at, size int64) []byte {
	if l.err != nil {
		return nil
	}
	if at >= l.written {
		return l.tail[at-l.written:][:size]
	}
	if at+size > l.written {
		l.fail(errors.New("it is damaged"))
		return nil
	}
	end := l.windowAt + int64(len(l.window))
	if at < l.windowAt || at+size > end {
		fetch := int64(readElsewhere)
		if at >= l.windowAt && at <= end {
			fetch = readAhead
		}
		fetch = min(max(fetch, size), l.written-at)
		l.window, l.windowAt = slices.Grow(l.window[:0], int(fetch))[:fetch], at
		if _, err := l.file.ReadAt(l.window, at); err != nil {
			l.fail(err)
			return nil
		}
		l.crypt(l.window, at)
	}
	return l.window[at-l.windowAt:][:size]
}

// Close gives up the log's memory and file. Using the log afterwards is a failure.
func (l *Log) Close() {
	if l.file != nil {
		l.file.Close()
		if l.named {
			_ = os.Remove(l.file.Name()) // what stays behind cannot be decrypted
		}
	}
	*l = Log{err: os.ErrClosed}
}
