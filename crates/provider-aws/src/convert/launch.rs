//! The ways in which a group may launch an instance: one for each override, or just one.

use std::borrow::Cow;

use crate::account::{Account, MatchKey};
use crate::records::{GroupRecord, Image, LaunchData, Override, Requirements, TemplateRef, TemplateVersion};

#[derive(Clone, Debug)]
pub(crate) struct Launch<'a> {
    pub template: Option<&'a TemplateRef>,
    /// What `template` stands for, if it could be read.
    pub version: Option<&'a TemplateVersion>,
    /// The settings, or failing them those of the template from which EKS made them.
    pub data: Option<&'a LaunchData>,
    /// Whether `data` is the group's own.
    pub is_read: bool,
    pub image_id: Option<&'a str>,
    pub image: Option<Cow<'a, Image>>,
    pub choice: Choice<'a>,
}

/// How the instance type is chosen.
#[derive(Clone, Debug)]
pub(crate) enum Choice<'a> {
    /// Empty if the settings do not tell.
    Named(Vec<&'a str>),
    /// By attributes, for an image of this architecture.
    Attributes(&'a Requirements, Option<String>),
}

impl<'a> Launch<'a> {
    pub(crate) fn all(group: &'a GroupRecord, account: &'a Account) -> Vec<Self> {
        match group.overrides() {
            [] => vec![Self::new(group, None, account)],
            overrides => overrides.iter().map(|entry| Self::new(group, Some(entry), account)).collect(),
        }
    }

    fn new(group: &'a GroupRecord, entry: Option<&'a Override>, account: &'a Account) -> Self {
        let node_group = account.node_groups.get(&group.name);
        let template = entry.and_then(|entry| entry.launch_template_specification.as_ref()).or(group.base_template());
        let version =
            template.and_then(|template| group.declared_template(template).or(account.templates.get(template)));
        let own = match template {
            Some(_) => version.map(|version| &version.launch_template_data),
            None => group.launch_configuration_name.as_ref().and_then(|name| account.configurations.get(name)),
        };
        let original = node_group.and_then(|it| account.templates.get(it.launch_template.as_ref()?));
        let data = own.or(original.map(|version| &version.launch_template_data));
        let image_id = entry.and_then(|entry| entry.image_id.as_deref()).or(data.and_then(|it| it.image_id.as_deref()));
        let described = image_id.and_then(|id| account.images.get(id)).map(Cow::Borrowed);
        let image = described.or_else(|| Image::of_parameter(image_id?).map(Cow::Owned));
        let architecture = image.as_ref().map(|image| image.architecture.clone()).filter(|name| !name.is_empty());

        // Without the image, a running instance tells the architecture, as long as all launches share one template.
        let by_attributes = |requirements| {
            let mut running = group.instances.iter().filter_map(|it| account.catalog.get(it.instance_type.as_ref()?));
            let has_one_image = group.templates().count() <= 1;
            let running = running.next().filter(|_| has_one_image).map(|kind| kind.architecture);
            Choice::Attributes(requirements, architecture.clone().or(running))
        };
        let choose = |name: &'a Option<String>, requirements: &'a Option<Requirements>| {
            let named = name.as_deref().map(|name| Choice::Named(vec![name]));
            named.or_else(|| requirements.as_ref().map(by_attributes))
        };
        // An override outranks the launch template, which outranks the node group.
        let choice = entry
            .and_then(|entry| choose(&entry.instance_type, &entry.instance_requirements))
            .or_else(|| data.and_then(|data| choose(&data.instance_type, &data.instance_requirements)))
            .unwrap_or_else(|| {
                Choice::Named(node_group.iter().flat_map(|it| &it.instance_types).map(String::as_str).collect())
            });
        Self { template, version, data, is_read: own.is_some(), image_id, image, choice }
    }

    pub(crate) fn has_unknown_user_data(&self) -> bool {
        self.data.is_some_and(|data| data.has_unknown_user_data)
    }

    /// The attributes to expand. Without the launch template, too little is known of the image to expand them.
    pub(crate) fn attributes(&self) -> Option<(MatchKey, &'a Requirements)> {
        match &self.choice {
            Choice::Attributes(requirements, architecture) if self.data.is_some() => {
                Some(((requirements.canonical(), architecture.clone()), *requirements))
            }
            _ => None,
        }
    }

    /// The types that the settings give.
    pub(crate) fn types(&self, account: &Account) -> Vec<String> {
        match (&self.choice, self.attributes()) {
            (Choice::Named(names), _) => names.iter().map(|name| (*name).to_owned()).collect(),
            (_, Some((key, requirements))) => {
                let matching = match account.matches.get(&key) {
                    Some(names) => names.clone(),
                    None => account.catalog.matching(requirements, key.1.as_deref()),
                };
                account.catalog.affordable(matching, requirements)
            }
            (_, None) => Vec::new(),
        }
    }
}
