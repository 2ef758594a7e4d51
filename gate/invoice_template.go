package gate

// An InvoiceTemplate says where one vendor's text PDFs state each value.
type InvoiceTemplate struct {
	Version     int            `yaml:"countersign,required" doc:"The format's version: 1."`
	Vendor      string         `yaml:"vendor" doc:"The vendor's name, unless a field reads it from the page."`
	Match       []string       `yaml:"match,required" doc:"Texts that are all on this vendor's invoices."`
	Fields      []InvoiceField `yaml:"fields,required"`
	Lines       string         `yaml:"lines" doc:"A regular expression for an invoice line; its group is the line's amount without tax."`
	DecimalMark string         `yaml:"decimal_mark" enum:"point,comma"`
	DateOrder   string         `yaml:"date_order" enum:"dmy,mdy,ymd"`
	At          Position
}

// An InvoiceField is one value of an invoice.
type InvoiceField struct {
	Name     string `yaml:"name,key"`
	Label    string `yaml:"label,short" doc:"The text before the value."`
	Below    bool   `yaml:"below" doc:"Whether the value is under its label."`
	Pattern  string `yaml:"pattern" doc:"A regular expression whose group is the value, tried after the label or else on every line."`
	Value    string `yaml:"value" doc:"A constant, for what the page does not say."`
	Type     Type   `yaml:"type" enum:"text,decimal,date" doc:"The type of a field of your own; text by default."`
	Optional bool   `yaml:"optional" doc:"Whether an invoice may lack the value."`
	At       Position
}

// ParseInvoiceTemplate decodes a template. The name of its file appears in errors.
func ParseInvoiceTemplate(file string, data []byte) (*InvoiceTemplate, error) {
	var t InvoiceTemplate
	if _, err := decodeFile(file, data, &t); err != nil {
		return nil, err
	}
	return &t, nil
}

// InvoiceTemplateSchema returns the JSON Schema of a template file.
func InvoiceTemplateSchema() ([]byte, error) { return schemaOf[InvoiceTemplate]() }
