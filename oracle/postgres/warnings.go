package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Warnings implements [oracle.Warner].
func (d *database) Warnings(ctx context.Context) ([]string, error) {
	c, err := d.currentCatalog(ctx)
	if err != nil {
		return nil, d.failed(ctx, err)
	}
	var role string
	var superuser, standby bool
	err = d.pool.QueryRow(ctx, "SELECT current_user, current_setting('is_superuser')::bool, pg_is_in_recovery()").Scan(&role, &superuser, &standby)
	if err != nil {
		return nil, d.failed(ctx, err)
	}

	var writable, unseen, hidden, filtered, unlogged, keyless []string
	for _, r := range c.relations {
		name := r.surface()
		if r.Writable {
			writable = append(writable, name)
		}
		t := c.byName[name]
		if t == nil || t.relation != r {
			unseen = append(unseen, name)
			continue
		}
		for _, col := range r.Columns {
			if !col.Readable {
				hidden = append(hidden, name+"."+col.Name)
			}
		}
		if r.Filtered {
			filtered = append(filtered, name)
		}
		if d.config.Feed && !t.logged() {
			unlogged = append(unlogged, name)
		} else if d.config.Feed && !t.keyed() {
			keyless = append(keyless, name)
		}
	}

	var warnings []string
	warn := func(names []string, format string) {
		if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	if superuser {
		warn([]string{role}, "the role %s is a superuser and could write; give the oracle a role that can only SELECT")
	} else {
		const shown = 10
		if len(writable) > shown {
			writable = append(writable[:shown:shown], fmt.Sprintf("and %d more", len(writable)-shown))
		}
		warn(writable, "the role could write to %s; give the oracle a role that can only SELECT")
	}
	if standby {
		warnings = append(warnings, "the server is a standby and may lag behind what was committed; point the oracle at the primary")
	}
	warn(unseen, "these tables are not watched, because the role cannot see them or they are foreign: %s")
	warn(hidden, "these columns are not watched, because the role cannot see them: %s")
	warn(filtered, "row-level security makes these tables unreadable; give the role BYPASSRLS, or ignore them: %s")
	warn(unlogged, "the change feed does not cover these unlogged tables and materialized views, so every audit reads them whole: %s")
	warn(keyless, "the change feed has no primary key for these tables, so an audit reads one whole after any change to it: %s")
	return warnings, nil
}

// logged reports whether the feed hears of every change to the table.
func (t *table) logged() bool {
	return t.relation == nil || !slices.ContainsFunc(t.relation.Parts, func(p part) bool { return !p.Logged })
}

// keyed reports whether the feed can say which record a change was to.
func (t *table) keyed() bool {
	return len(t.Key) > 0 && !slices.ContainsFunc(t.relation.Parts, func(p part) bool { return !p.Keyed })
}
