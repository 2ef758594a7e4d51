package table

import (
	"strconv"
	"strings"
)

// monthNames has a line a language and form: twelve months, each with its spellings between slashes.
//
// Croatian is left out, because its listopad is October and that of Polish and Czech is November.
// So are the Czech abbreviations, which are seldom used and collide in the same way.
const monthNames = `
en january/jan february/feb march/mar april/apr may june/jun july/jul august/aug september/sep/sept october/oct november/nov december/dec
de januar/jänner/jän februar/feber märz/maerz/mär/mrz april mai juni juli august september oktober/okt november dezember/dez
fr janvier février mars avril mai juin juillet août septembre octobre novembre décembre
fr janv fevrier/févr/fevr/fév mars avr mai juin juil aout/aoû sept oct nov déc
nl januari februari maart/mrt april mei juni juli augustus september oktober november december
es enero/ene febrero marzo abril/abr mayo junio julio agosto/ago septiembre/setiembre octubre noviembre diciembre/dic
it gennaio/gen febbraio marzo aprile maggio/mag giugno/giu luglio/lug agosto settembre/set ottobre/ott novembre dicembre
pt janeiro fevereiro/fev março abril maio junho julho agosto setembro outubro/out novembro dezembro
sv januari februari/febr mars april maj juni juli augusti september oktober november december
da januar februar marts april maj juni juli august september oktober november december
no januar februar mars april mai juni juli august september oktober november desember/des
fi tammikuuta helmikuuta maaliskuuta huhtikuuta toukokuuta kesäkuuta heinäkuuta elokuuta syyskuuta lokakuuta marraskuuta joulukuuta
fi tammikuu helmikuu maaliskuu huhtikuu toukokuu kesäkuu heinäkuu elokuu syyskuu lokakuu marraskuu joulukuu
pl stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia
pl styczeń luty marzec kwiecień maj czerwiec lipiec sierpień wrzesień październik listopad grudzień
pl sty lut mar kwi maj cze lip sie wrz paź lis gru
cs ledna února března dubna května června července srpna září října listopadu prosince
cs leden únor březen duben květen červen červenec srpen září říjen listopad prosinec
sk januára februára marca/marec apríla mája/máj júna júla augusta septembra októbra novembra decembra
hu január február március/márc április/ápr május június/jún július/júl augusztus szeptember/szept október november december
ro ianuarie/ian februarie martie aprilie mai iunie/iun iulie/iul august septembrie octombrie noiembrie/noi decembrie
`

var months = func() map[string]string {
	numbers := map[string]string{}
	for line := range strings.Lines(strings.TrimSpace(monthNames)) {
		for i, spellings := range strings.Fields(line)[1:] {
			for name := range strings.SplitSeq(spellings, "/") {
				numbers[name] = strconv.Itoa(i + 1)
			}
		}
	}
	return numbers
}()

// month returns the number of a month's name, or "".
func month(name string) string { return months[strings.ToLower(name)] }
