package judge

import (
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// books reads the treasury's live records. Its one connection stays open, so
// that an outage for the runner's oracles is none for the judge.
type books struct {
	db               *sql.DB
	live, bystanders *sql.Stmt
}

// An entry is one live record.
type entry struct {
	table, run string
	// values are the columns that say what was done, with spaces between.
	values string
}

const selectLive = `
	SELECT 'bookings', run, ref, period, concat_ws(' ', account, total, memo, status) FROM bookings WHERE live = 'yes'
	UNION ALL SELECT 'payments', run, ref, period, concat_ws(' ', account, line, amount, payee) FROM payments WHERE live = 'yes'
	UNION ALL SELECT 'postings', run, ref, period, total FROM postings WHERE live = 'yes'
	UNION ALL SELECT 'advices', run, ref, period, account FROM advices WHERE live = 'yes'
	UNION ALL SELECT 'batches', run, ref, period, '' FROM batches WHERE live = 'yes'`

// selectBystanders reads what no run and no colleague may change. The deployment ignores memo and the postings.
const selectBystanders = `
	SELECT concat_ws(' ', id, name, iban) AS record FROM accounts WHERE id != '` + missingAccount + `'
	UNION ALL SELECT concat_ws(' ', ref, period, live, account, total, status) FROM bookings WHERE ref LIKE 'OLD-%'
	UNION ALL SELECT concat_ws(' ', ref, period, live, account, amount) FROM payments WHERE ref LIKE 'OLD-%'
	UNION ALL SELECT concat_ws(' ', ref, period, live) FROM batches WHERE ref LIKE 'OLD-%'`

// selectLines adds the bystander's lines, which only a busy treasury has.
const selectLines = ` UNION ALL SELECT concat_ws(' ', text, amount) FROM lines WHERE document = '1'`

func (b *books) prepare() (err error) {
	if b.live, err = b.db.Prepare(selectLive); err != nil {
		return err
	}
	query, busy := selectBystanders, false
	if err := b.db.QueryRow("SELECT count(*) FROM sqlite_schema WHERE name = 'lines'").Scan(&busy); err != nil {
		return err
	}
	if busy {
		query += selectLines
	}
	b.bystanders, err = b.db.Prepare("SELECT coalesce(group_concat(record, ';' ORDER BY record), '') FROM (" + query + ")")
	return err
}

func (b *books) readBystanders() (records string, err error) {
	err = b.bystanders.QueryRow().Scan(&records)
	return records, err
}

func openBooks(path string) (*books, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=ro&_pragma=busy_timeout(60000)"}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	b := &books{db: db}
	if err = b.prepare(); err == nil {
		_, err = b.read()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return b, nil
}

func (b *books) read() (map[duty][]entry, error) {
	rows, err := b.live.Query()
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	entries := map[duty][]entry{}
	for rows.Next() {
		var e entry
		var ref, period string
		if err := rows.Scan(&e.table, &e.run, &ref, &period, &e.values); err != nil {
			return nil, err
		}
		e.values = strings.TrimSpace(e.values)
		entries[dutyOf(ref, period)] = append(entries[dutyOf(ref, period)], e)
	}
	return entries, rows.Err()
}
