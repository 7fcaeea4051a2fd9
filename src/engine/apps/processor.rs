//! Which processor an image is for, and whether this one can run it.

use crate::base::text::among;
use crate::engine::tending::describe::text;
use serde_json::Value;

pub struct Processor<'a> {
    pub architecture: &'a str,
    pub variant: &'a str,
}

impl<'a> Processor<'a> {
    /// containerd's store names a foreign processor only among the manifests. Docker 28 names none
    /// at all for a sound image whose pull has skipped a layer that was unpacked already.
    pub fn of(image: &'a Value) -> Option<Self> {
        let named = |architecture, variant| {
            Some(Self { architecture: text(architecture), variant: text(variant) })
                .filter(|it| !it.architecture.is_empty())
        };
        let manifests = image["Manifests"].as_array().into_iter().flatten();
        let mut platforms =
            manifests.filter(|it| it["Available"] == true).map(|it| &it["ImageData"]["Platform"]);
        named(&image["Architecture"], &image["Variant"])
            .or_else(|| platforms.find_map(|it| named(&it["architecture"], &it["variant"])))
    }

    /// `machine` is the kernel's word for the processor, or podman's.
    pub fn runs_on(&self, machine: &str) -> bool {
        match machine {
            "aarch64" | "arm64" => among(self.architecture, "arm64 arm"),
            "x86_64" | "amd64" => among(self.architecture, "amd64 386"),
            "armv6l" => self.architecture == "arm" && !among(self.variant, "v7 v8"),
            _ => !machine.starts_with("arm") || self.architecture == "arm",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Processor;
    use rstest::rstest;
    use serde_json::{Value, json};

    fn manifest(is_available: bool, architecture: &str, variant: &str) -> Value {
        let platform = json!({ "architecture": architecture, "variant": variant });
        json!({ "Available": is_available, "ImageData": { "Platform": platform } })
    }

    fn unnamed(manifests: &[Value]) -> Value {
        json!({ "Architecture": "", "Manifests": manifests })
    }

    #[rstest]
    #[case::its_own(json!({ "Architecture": "arm", "Variant": "v6" }), Some(true))]
    #[case::a_later_one(json!({ "Architecture": "arm", "Variant": "v7" }), Some(false))]
    #[case::in_a_manifest(unnamed(&[manifest(true, "arm", "v7")]), Some(false))]
    #[case::with_a_layer_skipped(unnamed(&[manifest(false, "", "")]), None)]
    #[case::of_an_index_with_a_layer_skipped(
        unnamed(&[manifest(false, "amd64", ""), manifest(false, "arm", "v6"), json!({ "Available": true })]),
        None
    )]
    fn an_image_is_foreign_only_on_the_engines_word(
        #[case] image: Value,
        #[case] runs: Option<bool>,
    ) {
        assert_eq!(Processor::of(&image).map(|it| it.runs_on("armv6l")), runs);
    }
}
