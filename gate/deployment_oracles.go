package gate

// An Oracle is a read-only view of one system. Exactly one key gives its kind.
type Oracle struct {
	Name    string `yaml:",key"`
	SQLite  Path   `yaml:"sqlite" doc:"A database file."`
	Maildir Path   `yaml:"maildir" doc:"A mail folder."`
	CSV     Path   `yaml:"csv" doc:"A CSV or TSV file."`
	XLSX    Path   `yaml:"xlsx" doc:"A workbook."`

	Key    []string   `yaml:"key" doc:"The columns that identify a row of a csv or xlsx file."`
	Format FileFormat `yaml:"format"`

	Waivers `yaml:",inline"`
	At      Position
}

func (o *Oracle) check() error {
	switch {
	case howMany(o.SQLite != "", o.Maildir != "", o.CSV != "", o.XLSX != "") != 1:
		return o.At.Errorf("the oracle %q needs exactly one of sqlite, maildir, csv and xlsx", o.Name)
	case o.CSV == "" && o.XLSX == "" && (o.Key != nil || o.Format != FileFormat{}):
		return o.At.Errorf("key and format apply only to csv and xlsx; remove them from %q", o.Name)
	}
	return nil
}
