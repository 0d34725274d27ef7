//! The macro with which a flag is declared, once, for parsing, help and the manual.

/// Declares a struct with a field for each flag, and the table that describes those flags.
///
/// A row is the flag's names, its field, its syntax and default, and after `=>` the setter of `Options` that it feeds.
/// A provider's struct says with `at` which field of `Settings` holds it.
macro_rules! honoured {
    (@plan $field:ident) => { None };
    (@plan $field:ident $setter:ident) => { Some(|settings, options| options.$setter(Clone::clone(&settings.$field))) };
    (@slot $settings:ident [$($place:ident)?] $field:ident) => { &mut $settings $(.$place)? .$field };
    (
        $(#[$about:meta])* struct $struct:ident { $($others:tt)* } $(at $place:ident)?;
        static $table:ident;
        $($sections:tt)+
    ) => {
        $crate::flags::honoured!(@declare [$(#[$about])*] $struct [$($others)*] [$($place)?] $table $($sections)+);
    };
    (@declare [$($about:tt)*] $struct:ident [$($others:tt)*] $place:tt $table:ident $($section:literal { $(
        $(#[doc = $help:literal])+
        $($name:literal)|+ $field:ident: $kind:ty = $syntax:ident($default:literal) $(=> $setter:ident)?;
    )+ })+) => {
        $($about)*
        #[derive(Clone, Debug, Default)]
        pub(crate) struct $struct {
            $($($(#[doc = $help])+ pub(crate) $field: $kind,)+)+
            $($others)*
        }

        pub(super) static $table: &[$crate::flags::Flag] = &[$($($crate::flags::Flag {
            names: &[$($name),+],
            section: $section,
            form: $syntax.form,
            default: $default,
            help: concat!($($help),+),
            store: |settings, text| ($syntax.read)($crate::flags::honoured!(@slot settings $place $field), text),
            plan: $crate::flags::honoured!(@plan $field $($setter)?),
        },)+)+];
    };
}

pub(crate) use honoured;
