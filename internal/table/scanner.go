package table

import (
	"fmt"
	"strings"
)

// A scanner splits delimited text into rows. encoding/csv will not do: it turns
// CRLF inside a value into LF, and takes neither CR line ends nor a bare quote
// unless it also forgives a quote that is never closed.
type scanner struct {
	text      string
	delimiter string
	// length gives the bytes that a text took in the file.
	length func(string) int
	// lenient reads undoubled quotes inside a value, and looseQuotes says that this row has some.
	lenient, looseQuotes bool
	// lostTrack says that a quote has left it unknown where the next row starts.
	lostTrack bool
	// padded says that a space follows each delimiter, and is no part of the value.
	padded bool
	line   int
	offset int
	width  int
}

// next returns the next row that is not empty, and whether there was one. A
// malformed cell is marked, not fatal, since it may be part of a title.
func (s *scanner) next() (Row, bool) {
	for s.text != "" {
		before := s.text
		row := Row{Number: s.line, Start: s.offset, Cells: make([]Cell, 0, s.width)}
		for more := true; more; {
			cell := s.cell(len(row.Cells) > 0)
			s.text, more = strings.CutPrefix(s.text, s.delimiter)
			if len(row.Cells) < maxColumns {
				row.Cells = append(row.Cells, cell)
			} else if cell.Text != "" {
				row.Cells[maxColumns-1].Problem = fmt.Sprintf("the row has more than the limit of %d columns; check the delimiter", maxColumns)
			}
		}
		if s.text != "" {
			s.text = strings.TrimPrefix(strings.TrimPrefix(s.text, "\r"), "\n")
			s.line++
		}
		s.offset += s.length(before[:len(before)-len(s.text)])
		row.End, s.width = s.offset, len(row.Cells)
		row.LooseQuotes, s.looseQuotes = s.looseQuotes, false
		if row.filled() > 0 {
			return row, true
		}
	}
	return Row{}, false
}

func (s *scanner) cell(afterDelimiter bool) Cell {
	if s.padded && afterDelimiter {
		s.text = strings.TrimPrefix(s.text, " ")
	}
	if rest := s.skipSpace(s.text); strings.HasPrefix(rest, `"`) {
		s.text = rest[1:]
		return s.quoted()
	}
	return Cell{Text: s.bare()}
}

func (s *scanner) skipSpace(text string) string {
	for s.delimiter != " " && strings.HasPrefix(text, " ") {
		text = text[1:]
	}
	return text
}

func (s *scanner) bare() string {
	end := 0
	for ; end < len(s.text); end++ {
		if b := s.text[end]; b == '\n' || b == '\r' || b == s.delimiter[0] && strings.HasPrefix(s.text[end:], s.delimiter) {
			break
		}
	}
	value := s.text[:end]
	s.text = s.text[end:]
	return value
}

func (s *scanner) quoted() Cell {
	end := 0
	for {
		n := strings.IndexByte(s.text[end:], '"')
		if n < 0 {
			s.lostTrack = true
			return Cell{Text: s.bare(), Problem: "a quote is opened and never closed, so the file may be cut off; close it, or export the file again"}
		}
		end += n
		if !strings.HasPrefix(s.text[end:], `""`) {
			break
		}
		end += 2
	}
	inside := s.text
	cell := Cell{Text: strings.ReplaceAll(inside[:end], `""`, `"`)}
	s.text = s.skipSpace(inside[end+1:])
	if stray := s.bare(); stray != "" {
		if text, rest, ok := s.looselyQuoted(inside); ok {
			s.text, s.looseQuotes = rest, true
			return Cell{Text: text}
		}
		s.lostTrack = s.lostTrack || lineOf(cell.Text) > 1
		cell.Problem = fmt.Sprintf(`%s follows a closing quote; quote the whole value, and write a quote inside it as ""`, Quote(stray))
	}
	s.line += lineOf(cell.Text) - 1
	return cell
}

// mostLooseBytes bounds the search for the end of one value, which is far longer than any memo.
const mostLooseBytes = 16 << 10

// looselyQuoted reads what follows an opening quote, as written by a program that doubles no quotes.
// The value ends on this line and before the next quoted value, at a quote that a delimiter follows:
// the first that leaves the inner quotes in pairs, or else the first.
func (s *scanner) looselyQuoted(inside string) (text, rest string, ok bool) {
	if !s.lenient || s.delimiter == " " {
		return "", "", false
	}
	quotes, closing, bareEnd := 0, -1, -1
	for i := 0; i <= min(len(inside), mostLooseBytes); i++ {
		after, delimited := strings.CutPrefix(inside[i:], s.delimiter)
		lineEnd := i == len(inside) || isLineEnd(inside[i])
		if !delimited && !lineEnd {
			if inside[i] == '"' {
				quotes++
			}
			continue
		}
		if bareEnd < 0 {
			bareEnd = i
		}
		if before := strings.TrimRight(inside[:i], " "); strings.HasSuffix(before, `"`) {
			if quotes%2 == 1 {
				return before[:len(before)-1], inside[i:], true
			}
			if closing < 0 {
				closing = i
			}
		}
		if lineEnd || strings.HasPrefix(s.skipSpace(after), `"`) {
			break
		}
	}
	if bareEnd < 0 {
		return "", "", false
	}
	if closing >= 0 {
		return strings.TrimSuffix(strings.TrimRight(inside[:closing], " "), `"`), inside[closing:], true
	}
	// The value was never in quotes, but starts with a word that is: "Acme" Ltd.
	return `"` + inside[:bareEnd], inside[bareEnd:], strings.Count(inside[:bareEnd], `"`)%2 == 1
}
