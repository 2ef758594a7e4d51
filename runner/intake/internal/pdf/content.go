package pdf

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
)

// Lines returns the visible text of every page, from top to bottom.
func (f *File) Lines() ([]Line, error) {
	var lines []Line
	f.descend(f.catalog()["Pages"], nil, 0, func(page, resources dict) {
		var content [][]byte
		for _, part := range f.list(page["Contents"]) {
			content = append(content, f.decode(as[stream](f, part)))
		}
		if f.err != nil {
			return
		}
		p := painter{File: f, state: state{transform: identity(), stretch: 1}}
		p.run(bytes.Join(content, []byte("\n")), resources, 0)
		lines = append(lines, p.page.lines()...)
	})
	return lines, f.err
}

type matrix [6]float64

func identity() matrix { return matrix{1, 0, 0, 1, 0, 0} }

func (m matrix) times(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3],
		m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

func (m matrix) moved(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y}.times(m) }

// state is the part of the graphics state that places text.
type state struct {
	transform                                              matrix
	font                                                   *font
	size, charSpacing, wordSpacing, stretch, leading, rise float64
	invisible                                              bool
}

// A painter follows a page's operators and notes where each glyph lands.
type painter struct {
	*File
	state
	saved      []state
	text, line matrix
	// marks holds, for each open marked sequence, the text that stands for its glyphs.
	marks []*string
	page  page
}

var inlineImageEnd = regexp.MustCompile(`\sEI(\s+[\x20-\x7e]|\s*$)`)

func (p *painter) run(content []byte, resources dict, depth int) {
	if depth > maxDepth {
		p.fail(errTooDeep)
	}
	p.operations(content, func(l *lexer, operator keyword, operands array) {
		var last object
		if len(operands) > 0 {
			last = operands[len(operands)-1]
		}
		switch operator {
		case "q":
			if p.saved = append(p.saved, p.state); len(p.saved) > 1<<16 {
				p.fail(errTooDeep)
			}
		case "Q":
			if top := len(p.saved) - 1; top >= 0 {
				p.state, p.saved = p.saved[top], p.saved[:top]
			}
		case "cm":
			p.transform = p.numbers(operands).times(p.transform)
		case "Tf":
			if len(operands) == 2 {
				p.state.font, p.size = p.File.font(p.dict(resources["Font"])[p.name(operands[0])]), p.number(last)
			}
		case "Do":
			p.form(as[stream](p.File, p.dict(resources["XObject"])[p.name(last)]), resources, depth)
		case "ID":
			if end := inlineImageEnd.FindIndex(l.data[l.at:]); end != nil {
				l.at += end[0]
			} else {
				p.fail(errEnd)
			}
		case "BMC", "BDC":
			p.mark(p.dict(last)["ActualText"])
		case "EMC":
			p.marks = p.marks[:max(len(p.marks)-1, 0)]
		default:
			p.textOperator(operator, p.numbers(operands), last)
		}
	})
}

func (p *painter) numbers(operands array) (n matrix) {
	for i := range min(len(operands), len(n)) {
		n[i] = p.number(operands[i])
	}
	return n
}

func (p *painter) mark(actual object) {
	var text *string
	if len(p.marks) > 0 {
		text = p.marks[len(p.marks)-1]
	}
	if s, ok := actual.(string); ok && text == nil {
		text = new(exact(textString(s)))
	}
	p.marks = append(p.marks, text)
}

func (p *painter) form(s stream, resources dict, depth int) {
	if p.name(s.dict["Subtype"]) != "Form" {
		return
	}
	outer, saved := p.state, p.saved
	p.saved = nil
	if m := p.list(s.dict["Matrix"]); len(m) == 6 {
		p.transform = p.numbers(m).times(p.transform)
	}
	if own := p.dict(s.dict["Resources"]); own != nil {
		resources = own
	}
	p.run(p.decode(s), resources, depth+1)
	p.state, p.saved = outer, saved
}

func (p *painter) textOperator(operator keyword, n matrix, last object) {
	switch operator {
	case "BT":
		p.startLine(identity())
	case "Tm":
		p.startLine(n)
	case "TD":
		p.leading = -n[1]
		fallthrough
	case "Td":
		p.startLine(p.line.moved(n[0], n[1]))
	case "Tc":
		p.charSpacing = n[0]
	case "Tw":
		p.wordSpacing = n[0]
	case "Tz":
		p.stretch = n[0] / 100
	case "TL":
		p.leading = n[0]
	case "Ts":
		p.rise = n[0]
	case "Tr":
		// Scanners lay their guess at the text over the picture in these modes.
		p.invisible = n[0] == 3 || n[0] == 7
	case `"`:
		p.wordSpacing, p.charSpacing = n[0], n[1]
		fallthrough
	case "T*", "'":
		p.startLine(p.line.moved(0, -p.leading))
		fallthrough
	case "Tj", "TJ":
		for _, part := range p.list(last) {
			if codes, ok := part.(string); ok {
				p.show(codes)
			} else {
				p.text = p.text.moved(-p.number(part)/1000*p.size*p.stretch, 0)
			}
		}
	}
}

func (p *painter) startLine(m matrix) { p.text, p.line = m, m }

func (p *painter) show(codes string) {
	ft := p.state.font
	if ft == nil {
		ft = &font{codeBytes: 1, opaque: true}
	}
	for ; len(codes) >= ft.codeBytes && p.err == nil; codes = codes[ft.codeBytes:] {
		text, width := ft.glyph(bigEndian(codes[:ft.codeBytes]))
		if top := len(p.marks) - 1; top >= 0 && p.marks[top] != nil {
			text, *p.marks[top] = *p.marks[top], ""
		}
		p.fail(p.budget.spendSteps(1 + len(text)))
		advance := width*p.size + p.charSpacing
		if ft.codeBytes == 1 && codes[0] == ' ' {
			advance += p.wordSpacing
		}
		if !p.invisible {
			p.place(text, width*p.size*p.stretch)
		}
		p.text = p.text.moved(advance*p.stretch, 0)
	}
}

// place turns the page until the glyph is upright. Slanted text, such as a
// watermark, is on no line and is left out.
func (p *painter) place(text string, width float64) {
	m := p.text.moved(0, p.rise).times(p.transform)
	turns := 0
	for ; turns < 4 && m[0] <= 10*math.Abs(m[1]); turns++ {
		m = m.times(matrix{0, -1, 1, 0, 0, 0})
	}
	if size := math.Abs(m[3] * p.size); turns < 4 && size > 0 {
		p.page.add(glyph{text: text, turns: turns, left: m[4], right: m[4] + width*m[0], baseline: m[5], size: size})
	}
	const maxRuns = 200_000
	if len(p.page.runs) > maxRuns {
		p.fail(fmt.Errorf("a page has more than the limit of %d pieces of text", maxRuns))
	}
}
