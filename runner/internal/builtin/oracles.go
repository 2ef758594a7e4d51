package builtin

import (
	"context"
	"time"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/web"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/csv"
	"github.com/countersign/countersign/oracle/maildir"
	"github.com/countersign/countersign/oracle/postgres"
	"github.com/countersign/countersign/oracle/rest"
	"github.com/countersign/countersign/oracle/sqlite"
	"github.com/countersign/countersign/oracle/xlsx"
	"github.com/countersign/countersign/runner/driver"
)

func (s site) openSQLite(context.Context, driver.Config) (oracle.Oracle, error) {
	return sqlite.Open(sqlite.Config{Path: string(s.oracle.SQLite), Queries: queries(s.oracle)})
}

func (s site) openPostgres(ctx context.Context, _ driver.Config) (oracle.Oracle, error) {
	o := s.oracle
	url, err := s.env.secret(o.Postgres)
	if err != nil {
		return nil, err
	}
	return postgres.Open(ctx, postgres.Config{URL: url, Schemas: o.Schemas, Queries: queries(o), Feed: o.Feed,
		MaxSilence: s.env.maxSilence()})
}

func (s site) openREST(context.Context, driver.Config) (oracle.Oracle, error) {
	return openREST(s.oracle.REST, s.env)
}

func (s site) openMaildir(context.Context, driver.Config) (oracle.Oracle, error) {
	return maildir.Open(maildir.Config{Path: string(s.oracle.Maildir)})
}

func (s site) openCSV(context.Context, driver.Config) (oracle.Oracle, error) {
	o, f := s.oracle, s.oracle.Format
	return csv.Open(csv.Config{Path: string(o.CSV), Key: o.Key, Columns: s.columns,
		Encoding: f.Encoding, Delimiter: f.Delimiter, DecimalMark: f.DecimalMark, DateOrder: f.DateOrder, HeaderRow: f.HeaderRow})
}

func (s site) openXLSX(context.Context, driver.Config) (oracle.Oracle, error) {
	o, f := s.oracle, s.oracle.Format
	return xlsx.Open(xlsx.Config{Path: string(o.XLSX), Key: o.Key, Columns: s.columns,
		Sheet: f.Sheet, DecimalMark: f.DecimalMark, DateOrder: f.DateOrder, HeaderRow: f.HeaderRow})
}

// maxSilence has a floor, since even a healthy server can miss a very short
// deadline. With no deadline it leaves the oracle its default.
func (e Env) maxSilence() time.Duration {
	if e.SettleDeadline == 0 {
		return 0
	}
	return max(e.SettleDeadline, 3*time.Second)
}

func queries(o *gate.Oracle) map[string]oracle.Query {
	named := map[string]oracle.Query{}
	for _, q := range o.Queries {
		named[q.Name] = oracle.Query{SQL: q.SQL, Key: q.Key}
	}
	return named
}

// A sessionOracle closes its HTTP session along with itself.
type sessionOracle struct {
	*rest.Oracle
	session *web.Session
}

func (o sessionOracle) Close() error {
	o.session.Close()
	return o.Oracle.Close()
}

func openREST(r *gate.REST, env Env) (oracle.Oracle, error) {
	config, err := env.web(r.HTTP)
	if err != nil {
		return nil, err
	}
	session, err := web.New(config)
	if err != nil {
		return nil, err
	}
	collections := map[string]rest.Collection{}
	for _, c := range r.Collections {
		filter := map[string]string{}
		for _, f := range c.Filter {
			filter[f.Column] = f.Param
		}
		collections[c.Name] = rest.Collection{Path: c.Path, Records: c.Records, Key: c.Key, Generated: c.Generated,
			Paging: rest.Paging(c.Paging), Filter: filter, RecordPath: c.RecordPath, Record: c.Record}
	}
	o, err := rest.Open(rest.Config{URL: r.URL, Client: session.Client(), Collections: collections, MaxBytes: int64(r.MaxBytes)})
	return sessionOracle{o, session}, err
}

// SettingsWarnings returns the warnings that follow from an oracle's settings
// alone. It needs no secret, and reaches no system.
func SettingsWarnings(ctx context.Context, o *gate.Oracle) []string {
	if o.REST == nil {
		return nil
	}
	unsigned := *o.REST
	unsigned.HTTP = gate.HTTP{URL: o.REST.URL}
	opened, err := openREST(&unsigned, Env{})
	if err != nil {
		return []string{"its settings are unfit: " + err.Error()}
	}
	defer opened.Close()
	warnings, err := opened.(oracle.Warner).Warnings(ctx)
	if err != nil {
		return []string{"its limits could not be read: " + err.Error()}
	}
	return warnings
}
