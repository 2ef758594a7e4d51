package intake

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/countersign/countersign/internal/table"
)

const askForAnother = "enter it yourself, or ask the vendor for CII, UBL or a PDF"

var errStatement = errors.New("it is a bank statement; read it with `countersign statement`")

// unsupportedFile names a container that is known and not read. It returns nil for any other file.
func unsupportedFile(data []byte) error {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	// signedData is the object identifier with which a CMS signature opens.
	const signedData = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"
	signed := starts("\x30") && bytes.Contains(data[:min(len(data), 32)], []byte(signedData))
	switch {
	case starts("\x78\x9f\x3e\x22"):
		return errors.New("it is a winmail.dat (TNEF), in which Outlook wraps attachments; " +
			"save them from it, or ask the sender to send mail as HTML or plain text")
	case starts("\xd0\xcf\x11\xe0"):
		return errors.New("it is an Outlook .msg file or an old office document; save the mail as .eml, or the document as PDF")
	case signed && bytes.Contains(data, []byte("FatturaElettronica")):
		return errors.New("it is a signed Italian FatturaPA invoice (.p7m), which is not read; " + askForAnother)
	case signed:
		return errors.New("it is wrapped in a signature (.p7m); save the document from it")
	}
	return nil
}

// unsupportedXML says what a document with this root element is.
func unsupportedXML(root string) error {
	switch root {
	case "FatturaElettronica", "FatturaElettronicaSemplificata":
		return fmt.Errorf("it is an Italian FatturaPA invoice, %w; %s", errNotInvoice, askForAnother)
	case "Facturae", "Finvoice":
		return fmt.Errorf("it is a %s invoice, %w; %s", root, errNotInvoice, askForAnother)
	}
	return fmt.Errorf("it is %w, but XML of the kind %s; enter it yourself if it is one", errNotInvoice, table.Quote(root))
}

// notPayable names the UNTDID 1001 types that may come in an invoice's syntax, and are no demand for payment.
func notPayable(typeCode string) string {
	return map[string]string{
		"220": "an order", "231": "an order confirmation", "310": "a quotation", "325": proForma, "351": "a despatch advice",
	}[typeCode]
}
