//! The macro behind the table of settings, and the groups that decide where a setting comes from.

use crate::chat::ModelKind;

/// A run takes each setting from its request, else its prompt, else its route, else `defaults`. The group
/// says how that differs for a child run: a judge, a repair or the prompt behind a prompt-backed model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Whose keys and money are used. A child run always has its parent's.
    Account,
    /// A child run has its parent's, unless its own prompt sets another.
    Inherited,
    /// The form of the answer, from which the output contract is compiled. A child run answers another
    /// question than its parent, so it takes these from its own prompt alone, never from `defaults`.
    Output,
    /// How the question is put. As with `Output`, a child run has only its own prompt's.
    Question,
    /// Which models are candidates. A `modelSelectionPrompt` supplies these in place of the prompt's.
    Selection,
    /// A child run reads these as any run does, from its own prompt and then `defaults`.
    General,
}

/// What a default may depend on, besides other settings.
#[derive(Clone, Copy, Default)]
pub struct RunFacts {
    pub kind: ModelKind,
    pub lists_models: bool,
}

/// Declares the settings twice over: as users write them at one level, where each is optional, and as a
/// run reads them, with the defaults filled in.
///
/// An entry is `name: Type = default`. One that has no default, such as a budget's name, stays optional.
/// `name: Written => Resolved = default` converts what was written through `From`. A default may read the
/// two variables that the table names.
macro_rules! settings {
    (
        $(#[$meta:meta])* pub struct $written:ident;
        $(#[$resolved_meta:meta])* pub struct $resolved:ident from |$given:ident, $facts:ident|;
        $($group:ident {
            $($(#[$doc:meta])* $field:ident: $kind:ty $(=> $into:ty)? $(= $default:expr)?,)*
        })*
    ) => {
        layered! {
            $(#[$meta])*
            pub struct $written {
                $($($(#[$doc])* pub $field: Option<$kind>,)*)*
            }
        }

        $(#[$resolved_meta])*
        #[derive(Clone, Debug)]
        pub struct $resolved {
            $($(pub $field: settings!(@type $kind $(=> $into)? $(= $default)?),)*)*
        }

        impl $written {
            pub fn resolve(&self, $facts: RunFacts) -> $resolved {
                let $given = self;
                $resolved {
                    $($($field: settings!(@value self.$field.clone() $(, $default)?),)*)*
                }
            }

            /// The settings of these groups, and no others.
            pub fn only(&self, groups: &[Group]) -> Self {
                let mut kept = Self::default();
                $(if groups.contains(&Group::$group) {
                    $(kept.$field.clone_from(&self.$field);)*
                })*
                kept
            }

            /// Every setting but those of these groups.
            pub fn without(mut self, groups: &[Group]) -> Self {
                $(if groups.contains(&Group::$group) {
                    $(self.$field = None;)*
                })*
                self
            }
        }
    };
    (@type $kind:ty => $into:ty = $default:expr) => { $into };
    (@type $kind:ty = $default:expr) => { $kind };
    (@type $kind:ty) => { Option<$kind> };
    (@value $given:expr, $default:expr) => {
        match $given {
            Some(value) => value.into(),
            None => $default,
        }
    };
    (@value $given:expr) => { $given };
}

pub(super) use settings;
