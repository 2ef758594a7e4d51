package propose

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/oracle"
)

// This file holds the guesses that rest on naming conventions. They are why a
// proposal needs an author.

const hidden = "(hidden) "

// words splits snake_case and camelCase names, and makes each word singular.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteRune(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	all := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range all {
		switch {
		case strings.HasSuffix(word, "ies"):
			all[i] = word[:len(word)-3] + "y"
		case strings.HasSuffix(word, "sses"), strings.HasSuffix(word, "ches"), strings.HasSuffix(word, "xes"):
			all[i] = word[:len(word)-2]
		case len(word) > 3 && !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us"):
			all[i] = strings.TrimSuffix(word, "s")
		}
	}
	return all
}

func hasWord(name string, any ...string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(any, word) })
}

func lastWord(name string) string {
	if all := words(name); len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

// isHousekeeping reports whether a surface seems to be the application's own business.
func isHousekeeping(surface string) bool {
	return hasWord(surface, "session", "cache", "log", "token", "nonce", "sequence", "lock", "login")
}

// isStamp reports whether a column seems to say when, or by whom, a record was last touched.
func isStamp(column string) bool {
	switch strings.Join(words(column), " ") {
	case "updated", "updated at", "updated on", "modified", "modified at", "modified on", "last modified",
		"write date", "last login", "last seen", "last login at", "last seen at", "etag", "row version", "lock version":
		return true
	}
	return false
}

// isEditor reports whether a column seems to say who made, changed or deleted a record.
func isEditor(column string) bool {
	return hasWord(column, "by", "editor", "actor", "modifier", "updater", "creator") && !hasWord(column, "due", "pay", "sort", "order") ||
		hasWord(column, "uid", "user") && hasWord(column, "write", "create", "created", "update", "updated", "modified", "edit", "change")
}

// isLog reports whether a surface seems to record what people did.
func isLog(surface string) bool {
	return hasWord(surface, "log", "logentry", "audit", "history", "event", "activity", "note", "comment", "deletion", "trail", "version")
}

// isLogsUser reports whether a column seems to say whose entry of a log a record is. Elsewhere, a user may be a customer.
func isLogsUser(surface, column string) bool {
	return isLog(surface) && hasWord(column, "user", "username", "author", "whodunnit") && !hasWord(column, "agent")
}

// isClock reports whether a column seems to move with every edit.
func isClock(column string) bool {
	return isStamp(column) && !hasWord(column, "login", "seen") || lastWord(column) == "version" || lastWord(column) == "revision" ||
		hasWord(column, "edited", "changed", "updated", "modified") && hasWord(column, "at", "on", "date", "time")
}

// isClerical reports whether a column seems to be one that a program keeps, and no person.
func isClerical(column string) bool {
	return !isMoney(column) && !isPayee(column) && (isStamp(column) || isClock(column) ||
		hasWord(column, "sync", "synced", "heartbeat", "indexed", "checked", "polled", "seen", "viewed", "accessed", "cached", "refreshed"))
}

func isMoney(column string) bool {
	return hasWord(column, "amount", "total", "balance", "price", "debit", "credit")
}

// isPayee reports whether a column seems to say where money goes.
func isPayee(column string) bool {
	return hasWord(column, "iban", "bic", "swift", "routing", "bban", "beneficiary") ||
		hasWord(column, "account", "acc") && hasWord(column, "number", "no", "bank") || hasWord(column, "sort") && hasWord(column, "code")
}

// namedAlike reports whether a value and a column seem to be named for the same thing.
func namedAlike(expr, column string) bool {
	return lastWord(expr) == lastWord(column) || hasWord(expr, words(column)...) && lastWord(column) != "id"
}

func isCredential(surface, column string) bool {
	return hasWord(surface, "session", "token", "nonce") ||
		hasWord(column, "password", "passwd", "pwd", "secret", "token", "salt", "csrf", "apikey") ||
		hasWord(column, "api", "private") && hasWord(column, "key")
}

var (
	moment     = regexp.MustCompile(`^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$|^1\d{9}(\d{3}){0,3}(\.\d+)?$`)
	random     = regexp.MustCompile(`^(\\x)?[0-9a-fA-F-]{24,}$`)
	number     = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// isVolatile reports whether a value will be different next time.
func isVolatile(cell oracle.Cell) bool {
	serial := hasWord(cell.Column, "number", "no", "sequence", "serial") && strings.ContainsAny(cell.Text, "0123456789")
	return serial || moment.MatchString(cell.Text) || random.MatchString(cell.Text) || strings.HasPrefix(cell.Text, hidden)
}

// referenceTo reports whether a cell spells out a record's kind and key, as in
// account.invoice,7, and returns what stands before the key.
func referenceTo(cell oracle.Cell, t Table, r oracle.Record) (prefix string, ok bool) {
	if len(t.Surface.Key) != 1 || t.Surface.Name == "" {
		return "", false
	}
	prefix, ok = strings.CutSuffix(cell.Text, r.Cell(t.Surface.Key[0]).Text)
	return prefix, ok && strings.TrimRight(prefix, ",:/#") != prefix && slices.Equal(words(prefix), words(t.Surface.Name))
}
