//! Splits text into terms: words, and for Chinese, which has no spaces, each character and each pair of them.

pub struct Query {
    terms: Vec<String>,
    /// Bit n is set when a term has n bytes, so that most words are ruled out by their length alone.
    lengths: u64,
}

impl Query {
    /// `None` when `text` has no terms.
    pub fn new(text: &str) -> Option<Self> {
        let mut found: Vec<(usize, &str)> = Vec::new();
        split(text, |term, at| found.push((at, term)));
        // Single characters match nearly anything, so they count only where they stand alone.
        let is_in_pair = |&(at, term): &(usize, &str)| {
            found.iter().any(|&(start, other)| other.len() > term.len() && (start..start + other.len()).contains(&at))
        };
        let mut terms: Vec<String> =
            found.iter().filter(|term| !is_in_pair(term)).map(|(_, term)| term.to_lowercase()).collect();
        terms.sort();
        terms.dedup();
        let lengths = terms.iter().fold(0, |lengths, term| lengths | length_bit(term));
        (!terms.is_empty()).then_some(Self { terms, lengths })
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Reports each occurrence of a term, by its index and byte offset. Returns the length of `text` in words.
    pub fn scan(&self, text: &str, mut report: impl FnMut(usize, usize)) -> usize {
        split(text, |word, at| {
            if self.lengths & length_bit(word) == 0 {
                return;
            }
            let has_other_capitals = !word.is_ascii() && word.chars().any(char::is_uppercase);
            let lowered = has_other_capitals.then(|| word.to_lowercase());
            if let Some(index) =
                self.terms.iter().position(|term| term.eq_ignore_ascii_case(lowered.as_deref().unwrap_or(word)))
            {
                report(index, at);
            }
        })
    }
}

fn length_bit(term: &str) -> u64 {
    1 << term.len().min(63)
}

/// Returns the number of words, an unspaced character counting as one.
fn split<'a>(text: &'a str, mut emit: impl FnMut(&'a str, usize)) -> usize {
    let (mut length, mut word, mut unspaced) = (0, None, None);
    for (at, character) in text.char_indices().chain([(text.len(), ' ')]) {
        let is_unspaced = !character.is_ascii() && is_unspaced(character);
        if !is_unspaced && character.is_alphanumeric() {
            word.get_or_insert(at);
        } else if let Some(start) = word.take() {
            emit(&text[start..at], start);
            length += 1;
        }
        if is_unspaced {
            let end = at + character.len_utf8();
            if let Some(previous) = unspaced {
                emit(&text[previous..end], previous);
            }
            emit(&text[at..end], at);
            length += 1;
        }
        unspaced = is_unspaced.then_some(at);
    }
    length
}

/// Han, kana and Hangul.
fn is_unspaced(character: char) -> bool {
    matches!(u32::from(character), 0x3040..=0x30ff | 0x3400..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0x2_0000..=0x3_23af)
}
