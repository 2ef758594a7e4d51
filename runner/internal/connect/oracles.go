package connect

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
)

// Oracle opens an oracle and resolves its secrets. Only one with a change feed
// reaches its system before the first read. columns are the names that the
// workflow uses on it, by which a sheet's headers are spelled.
func Oracle(ctx context.Context, o *gate.Oracle, columns []string, env Env) (oracle.Oracle, error) {
	opened, err := openOracle(ctx, o, columns, env)
	if err != nil {
		return nil, o.At.Errorf("the oracle %q: %w", o.Name, err)
	}
	return opened, nil
}

func openOracle(ctx context.Context, o *gate.Oracle, columns []string, env Env) (oracle.Oracle, error) {
	f := o.Format
	switch {
	case o.SQLite != "":
		return sqlite.Open(sqlite.Config{Path: string(o.SQLite), Queries: queries(o)})
	case o.Postgres != nil:
		url, err := env.secret(o.Postgres)
		if err != nil {
			return nil, err
		}
		return postgres.Open(ctx, postgres.Config{URL: url, Schemas: o.Schemas, Queries: queries(o), Feed: o.Feed,
			MaxSilence: env.maxSilence()})
	case o.REST != nil:
		return openREST(o.REST, env)
	case o.Maildir != "":
		return maildir.Open(maildir.Config{Path: string(o.Maildir)})
	case o.CSV != "":
		return csv.Open(csv.Config{Path: string(o.CSV), Key: o.Key, Columns: columns,
			Encoding: f.Encoding, Delimiter: f.Delimiter, DecimalMark: f.DecimalMark, DateOrder: f.DateOrder, HeaderRow: f.HeaderRow})
	default:
		return xlsx.Open(xlsx.Config{Path: string(o.XLSX), Key: o.Key, Columns: columns,
			Sheet: f.Sheet, DecimalMark: f.DecimalMark, DateOrder: f.DateOrder, HeaderRow: f.HeaderRow})
	}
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
