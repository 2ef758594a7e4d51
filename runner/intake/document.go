package intake

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/statement"
	"github.com/countersign/countersign/internal/table"
	"github.com/countersign/countersign/runner/intake/internal/pdf"
)

var errScan = errors.New("it is a scan or a picture, with no text to read; enter it yourself, or ask the vendor for an electronic invoice")

func readInvoice(data []byte, templates []*Template) (Item, error) {
	if err := unsupportedFile(data); err != nil {
		return Item{}, err
	}
	if !pdf.Is(data) && statement.Is(data) {
		return Item{}, errStatement
	}
	if isXML(data) {
		return readXML(data)
	}
	switch mediaType := http.DetectContentType(data); {
	case len(data) == 0:
		return Item{}, errors.New("the file is empty; ask the vendor for it again")
	case mediaType == "application/zip", mediaType == "application/x-gzip":
		return Item{}, errors.New("it is an archive or an office document; unpack it, or save it as PDF")
	case pdf.Is(data):
		return readPDF(data, templates)
	case strings.HasPrefix(mediaType, "image/"), bytes.HasPrefix(data, []byte("II*\x00")), bytes.HasPrefix(data, []byte("MM\x00*")):
		return Item{}, errScan
	}
	return Item{}, errors.New("it is not a PDF, an XML invoice or a MIME mail; if it is an invoice, save it as one of those")
}

func readPDF(data []byte, templates []*Template) (Item, error) {
	file, err := pdf.Open(data)
	if err != nil {
		return Item{}, unreadablePDF(err)
	}
	attachments, err := file.Attachments(func(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".xml") })
	if err != nil {
		return Item{}, unreadablePDF(err)
	}
	if item, found, err := readEmbedded(attachments); found {
		return item, err
	}
	lines, err := file.Lines()
	if err != nil {
		return Item{}, unreadablePDF(err)
	}
	if len(lines) == 0 {
		return Item{}, errScan
	}
	return readText(lines, templates)
}

func unreadablePDF(err error) error {
	if errors.Is(err, pdf.ErrEncrypted) {
		return fmt.Errorf("%w; save a copy without protection, or ask the vendor for one", err)
	}
	return fmt.Errorf("the PDF is damaged or unsupported (%w); ask the vendor for it again", err)
}

// readEmbedded reads the XML of a Factur-X or ZUGFeRD file. The standards fix
// its name; other XML files count only where none has such a name.
func readEmbedded(attachments []pdf.Attachment) (item Item, found bool, err error) {
	standard := func(a pdf.Attachment) bool {
		return slices.Contains([]string{"factur-x.xml", "zugferd-invoice.xml", "xrechnung.xml"}, strings.ToLower(a.Name))
	}
	named := slices.ContainsFunc(attachments, standard)
	for _, a := range attachments {
		if named && !standard(a) {
			continue
		}
		next, err := readXML(a.Data)
		switch {
		case !named && errors.Is(err, errNotInvoice):
			continue
		case err != nil:
			return Item{}, true, fmt.Errorf("embedded %s: %w", table.Quote(a.Name), err)
		case found && !reflect.DeepEqual(item, next):
			return Item{}, true, errors.New("the PDF embeds several XML invoices that differ; ask the vendor which one holds")
		}
		item, found = next, true
	}
	return item, found, nil
}
