// Package intake turns mail and documents into a worklist of invoices. Every
// document becomes exactly one item or one reject, except that a mail's PDF and
// XML of the same invoice are one document.
package intake

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/internal/table"
)

// maxFileBytes limits a document, a mail and an mbox file.
const maxFileBytes = 128 << 20

// A Result accounts for every document that was found.
type Result struct {
	Items   []Item   `json:"items"`
	Rejects []Reject `json:"rejects"`
}

// A Reject is a document, or a mail without any, that a person must look at.
type Reject struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
}

// Read reads files, and folders with all that is in them, in the order of their
// names. It needs templates only for PDFs that have no XML invoice inside. It
// fails only if a path is missing or a folder cannot be listed.
func Read(ctx context.Context, paths []string, templates []*Template) (Result, error) {
	files, err := listFiles(paths)
	if err != nil {
		return Result{}, err
	}
	readers := make([]reader, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(files) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			readers[i].templates = templates
			readers[i].file(files[i])
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return Result{}, err
	}
	all := Result{Items: []Item{}, Rejects: []Reject{}}
	for _, r := range readers {
		all.Items, all.Rejects = append(all.Items, r.Items...), append(all.Rejects, r.Rejects...)
	}
	return all, nil
}

// A reader gathers the result of one file.
type reader struct {
	Result
	templates []*Template
	// parts counts the parts of the mail being read, forwarded ones included.
	parts int
}

// An origin says where a document came from.
type origin struct {
	source string
	sender string
	depth  int
}

func (r *reader) reject(at origin, reason error) {
	r.Rejects = append(r.Rejects, Reject{at.source, reason.Error()})
}

func (r *reader) file(path string) {
	at := origin{source: path}
	data, err := table.ReadFile(path, maxFileBytes)
	if err != nil {
		r.reject(at, err)
		return
	}
	r.contents(at, data)
}

func (r *reader) contents(at origin, data []byte) {
	mails := splitMbox(data)
	for i, mail := range mails {
		each := at
		if len(mails) > 1 {
			each.source = fmt.Sprintf("%s#%d", at.source, i+1)
		}
		r.parts = 0
		r.document(each, mail)
	}
}

// document goes by content alone, since names and declared types are often wrong.
func (r *reader) document(at origin, data []byte) {
	if isMail(data) {
		r.mail(at, data)
		return
	}
	item, err := readInvoice(data, r.templates)
	if err != nil {
		r.reject(at, err)
		return
	}
	digest := sha256.Sum256(data)
	item.SHA256, item.Source, item.MailFrom = hex.EncodeToString(digest[:]), at.source, at.sender
	r.Items = append(r.Items, item)
}
