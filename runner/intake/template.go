package intake

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/table"
)

// A Template reads one vendor's text PDFs. It is safe for concurrent use.
type Template struct {
	name   string
	match  []string
	fields []field
	lines  *regexp.Regexp
	format table.Format
}

type field struct {
	gate.InvoiceField
	pattern *regexp.Regexp
}

// LoadTemplates reads template files, and the .yaml and .yml files of folders.
func LoadTemplates(paths ...string) ([]*Template, error) {
	files, err := listFiles(paths)
	if err != nil {
		return nil, err
	}
	var templates []*Template
	for _, file := range files {
		named := slices.ContainsFunc(paths, func(path string) bool { return filepath.Clean(path) == file })
		if extension := strings.ToLower(filepath.Ext(file)); !named && extension != ".yaml" && extension != ".yml" {
			continue
		}
		const maxTemplateBytes = 1 << 20
		data, err := table.ReadFile(file, maxTemplateBytes)
		if err != nil {
			return nil, err
		}
		t, err := ParseTemplate(file, data)
		if err != nil {
			return nil, err
		}
		templates = append(templates, t)
	}
	if len(paths) > 0 && len(templates) == 0 {
		return nil, fmt.Errorf("there is no template in %s; give templates the extension .yaml", strings.Join(paths, ", "))
	}
	return templates, nil
}

// ParseTemplate reads a template in the format of [gate.InvoiceTemplate]. The
// name appears in errors and in the reasons for rejects.
func ParseTemplate(name string, data []byte) (*Template, error) {
	spec, err := gate.ParseInvoiceTemplate(name, data)
	if err != nil {
		return nil, err
	}
	t := &Template{name: name, format: table.Format{DecimalMark: spec.DecimalMark, DateOrder: spec.DateOrder, Prefix: "the template's "}}
	for _, text := range spec.Match {
		t.match = append(t.match, searchable(text))
	}
	var problems []error
	if len(t.match) == 0 || slices.Contains(t.match, "") {
		problems = append(problems, spec.At.Errorf("match is empty and would fit every PDF; give a text that only this vendor's invoices have"))
	}
	if spec.Vendor != "" {
		spec.Fields = append(spec.Fields, gate.InvoiceField{Name: "vendor", Value: spec.Vendor, At: spec.At})
	}
	for _, f := range spec.Fields {
		problems = append(problems, t.addField(f))
	}
	if t.lines, err = compileGroup(spec.Lines); err != nil {
		problems = append(problems, spec.At.Errorf("lines: %w", err))
	}
	for _, required := range requiredFields() {
		if !t.has(required) {
			problems = append(problems, spec.At.Errorf("the template has no %s; add it under fields", required))
		}
	}
	if !t.has("net") && spec.Lines == "" {
		problems = append(problems, spec.At.Errorf("the total cannot be checked; add the field net, or lines"))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return t, nil
}

func requiredFields() []string {
	return []string{"invoice_id", "vendor", "issue_date", "currency", "total"}
}

func (t *Template) has(name string) bool {
	return slices.ContainsFunc(t.fields, func(f field) bool { return f.Name == name })
}

func standardType(name string) gate.Type {
	switch name {
	case "total", "tax", "amount_due", "net", "allowances", "charges", "prepaid", "rounding":
		return gate.Decimal
	case "issue_date", "due_date":
		return gate.Date
	case "invoice_id", "kind", "currency", "iban", "vendor", "po_number":
		return gate.Text
	}
	return ""
}

func (t *Template) addField(f gate.InvoiceField) error {
	pattern, err := compileGroup(f.Pattern)
	standard := standardType(f.Name)
	f.Label = strings.TrimRight(strings.Join(strings.Fields(table.Compose(f.Label)), " "), ": ")
	switch {
	case err != nil:
	case t.has(f.Name):
		err = errors.New("it is given twice; remove one")
	case f.Name == "sha256" || f.Name == "source" || f.Name == "mail_from":
		err = errors.New("intake fills it in; choose another name")
	case (f.Value == "") == (f.Label == "" && f.Pattern == ""):
		err = errors.New("give either a value, or a label or pattern to find it by")
	case f.Below && f.Label == "":
		err = errors.New("below needs a label; add one")
	case standard != "" && f.Type != "" && f.Type != standard:
		err = fmt.Errorf("it is always %s; remove its type", standard)
	case f.Optional && slices.Contains(requiredFields(), f.Name):
		err = errors.New("every invoice needs it; remove optional")
	case f.Name == "kind" && f.Value != Invoice && f.Value != CreditNote:
		err = errors.New("write it as {value: invoice} or {value: credit_note}")
	}
	f.Type = cmp.Or(standard, f.Type, gate.Text)
	t.fields = append(t.fields, field{f, pattern})
	if err != nil {
		return f.At.Errorf("field %s: %w", f.Name, err)
	}
	return nil
}

func compileGroup(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	compiled, err := regexp.Compile(pattern)
	if err == nil && compiled.NumSubexp() != 1 {
		err = errors.New("the pattern needs exactly one group; put the value in ( ), and write other groups as (?: )")
	}
	return compiled, err
}

// searchable makes case and spacing irrelevant, even that of a letter-spaced heading.
func searchable(text string) string {
	return strings.ToLower(strings.Join(strings.Fields(table.Compose(text)), ""))
}

// choose returns the template whose texts are on the page. Among several, the
// one with the most texts wins, so that a credit note can have its own.
func choose(templates []*Template, page string) (*Template, error) {
	var best, rival *Template
	for _, t := range templates {
		switch {
		case slices.ContainsFunc(t.match, func(text string) bool { return !strings.Contains(page, text) }):
		case best == nil || len(t.match) > len(best.match):
			best, rival = t, nil
		case len(t.match) == len(best.match):
			rival = t
		}
	}
	if rival != nil {
		return nil, fmt.Errorf("the templates %s and %s both match; add a text to the match of the right one", best.name, rival.name)
	}
	return best, nil
}
